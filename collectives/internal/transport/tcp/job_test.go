package tcp

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti-hpc/tutti/internal/loopback"
	"github.com/tutti-hpc/tutti/world"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the parallel tests only wait; the command line still wins
	goleak.VerifyTestMain(m)
}

// patientWait ends a test that hangs. No passing test waits for it.
const patientWait = 30 * time.Second

type vars map[string]string

func (v vars) lookup(name string) (string, bool) {
	value, ok := v[name]
	return value, ok
}

func (v vars) with(pairs ...string) vars {
	v = maps.Clone(v)
	for i := 0; i < len(pairs); i += 2 {
		v[pairs[i]] = pairs[i+1]
	}
	return v
}

func listenOnLoopback(t testing.TB) (l net.Listener, port string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { drop(l) })
	return l, fmt.Sprint(addressOf(l.Addr()).Port())
}

func freePort(t testing.TB) string {
	address, err := loopback.Reserve()
	require.NoError(t, err)
	return fmt.Sprint(address.Port())
}

// jobVars gives every rank of a job on loopback its environment.
func jobVars(t testing.TB, size int) []vars {
	common := vars{
		"WORLD_SIZE": fmt.Sprint(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": freePort(t),
		"TUTTI_TOKEN": "open sesame", "TUTTI_START_TIMEOUT": patientWait.String(),
	}
	all := make([]vars, size)
	for rank := range all {
		all[rank] = common.with("RANK", fmt.Sprint(rank))
	}
	return all
}

type frameFrom struct {
	rank world.Rank
	data string
}

type goneRank struct {
	rank  world.Rank
	cause error
}

// A member is a transport with a handler that keeps what it is told, in order.
type member struct {
	*Transport
	events chan any
}

func (m member) Frame(from world.Rank, frame []byte) { m.events <- frameFrom{from, string(frame)} }
func (m member) Gone(rank world.Rank, cause error)   { m.events <- goneRank{rank, cause} }

func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patientWait):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}

func (m member) next(t testing.TB) any {
	t.Helper()
	return await(t, m.events)
}

// kill ends every connection without a goodbye, as the death of a process does.
func (m member) kill() { m.closing.Do(m.release) }

type opening struct {
	member
	err error
}

func openLater(ctx context.Context, t testing.TB, v vars) <-chan opening {
	result := make(chan opening, 1)
	go func() {
		transport, err := Open(ctx, v.lookup)
		m := member{transport, make(chan any, 4096)}
		if err == nil {
			m.Start(m)
			t.Cleanup(m.kill)
		}
		result <- opening{m, err}
	}()
	return result
}

func openEach(t testing.TB, all ...vars) []opening {
	var pending []<-chan opening
	for _, v := range all {
		pending = append(pending, openLater(t.Context(), t, v))
	}
	var results []opening
	for _, c := range pending {
		results = append(results, await(t, c))
	}
	return results
}

func openJob(t testing.TB, all ...vars) []member {
	var job []member
	for _, o := range openEach(t, all...) {
		require.NoError(t, o.err)
		job = append(job, o.member)
	}
	return job
}

func newJob(t testing.TB, size int) []member { return openJob(t, jobVars(t, size)...) }

// requireTalk has every rank send to every other at once, so that calls cross.
func requireTalk(t testing.TB, job ...member) {
	t.Helper()
	var senders sync.WaitGroup
	for _, from := range job {
		senders.Go(func() {
			for _, to := range job {
				if to != from {
					from.Send(to.Rank(), []byte("to "), fmt.Append(nil, to.Rank()))
				}
			}
		})
	}
	senders.Wait()
	for _, to := range job {
		var want, got []any
		for _, from := range job {
			if from != to {
				want, got = append(want, frameFrom{from.Rank(), fmt.Sprint("to ", to.Rank())}), append(got, to.next(t))
			}
		}
		require.ElementsMatch(t, want, got)
	}
}

func later[T any](do func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- do() }()
	return result
}
