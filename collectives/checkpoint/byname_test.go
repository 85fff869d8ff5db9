package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoadByName(t *testing.T) {
	type later struct {
		Rate    float64
		Weights []float64
		Step    int
	}
	inStore(t, t.TempDir(), 2, func(r rank) {
		require.NoError(r, r.SaveSharded(r.ctx, modelAt(1), modelAt(10+int(r.g.Rank())), r.rows()))
		global, local := later{Rate: 0.1}, later{Rate: 0.2}
		_, err := r.Load(r.ctx, &global, nil)
		assert.ErrorContains(r, err, `only the data has the fields ["Notes"], and only the destination ["Rate"]; checkpoint.ByName`)

		match := ByName(&global)
		_, err = r.Load(r.ctx, match, ByName(new(struct{ Step string })))
		assert.ErrorContains(r, err, "at .Step: the type differs")
		assert.Equal(r, later{Rate: 0.1}, global)
		assert.Empty(r, match.Missing)

		_, err = r.LoadSharded(r.ctx, match, ByName(&local), r.rows())
		require.NoError(r, err)
		assert.Equal(r, later{0.1, []float64{1, 0.5}, 1}, global)
		assert.Equal(r, 10+int(r.g.Rank()), local.Step)
		assert.Equal(r, []string{".Rate"}, match.Missing)
		assert.Equal(r, []string{".Notes"}, match.LeftOver)

		require.NoError(r, r.LoadLocalOf(r.ctx, 1, ByName(&local)))
		assert.Equal(r, later{0.2, []float64{11, 0.5}, 11}, local)

		require.NoError(r, r.Save(r.ctx, match, nil))
		_, err = r.Load(r.ctx, match, nil)
		require.NoError(r, err)
		assert.Empty(r, append(match.Missing, match.LeftOver...))

		_, err = r.Load(r.ctx, ByName[later](nil), nil)
		assert.ErrorContains(r, err, "is nil")
	})
}
