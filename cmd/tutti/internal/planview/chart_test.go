package planview

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
)

// dealt deals tables of one shard round the devices.
func dealt(t *testing.T, hosts, perHost, tables int, name string) View {
	t.Helper()
	p := planner.Problem{Topology: planner.Topology{Hosts: hosts, DevicesPerHost: perHost}}
	plan := planner.Plan{Devices: map[string][]world.Rank{}}
	for i := range tables {
		shard := planner.Load{Cost: float64(5 + i%3), HBM: planner.GiB, DDR: planner.GiB}
		p.Tables = append(p.Tables, planner.Table{Name: fmt.Sprint(name, i), Placement: planner.OnDevices, Shards: []planner.Load{shard}})
		plan.Devices[p.Tables[i].Name] = []world.Rank{world.Rank(i % (hosts * perHost))}
	}
	p.Topology.HBM = planner.Bytes(tables/(hosts*perHost)+1) * planner.GiB
	p.Topology.DDR = p.Topology.HBM
	plan, err := planner.Validate(p, plan)
	require.NoError(t, err)
	return View{p, plan}
}

func TestChartsOfAnySizeStaySmall(t *testing.T) {
	for _, v := range []View{
		dealt(t, 16, 8, 3000, "table_"), dealt(t, 16, 8, 640, strings.Repeat("&", 500)), dealt(t, 16, 8, 640, strings.Repeat("'", 25)), dealt(t, 4, 8, 640, ""),
		dealt(t, 1, 1, 20_000, "t"), dealt(t, 1, 5000, 20_000, "t"), dealt(t, planner.MaxDevices/8, 8, 20_000, "t"),
	} {
		var chart bytes.Buffer
		require.NoError(t, v.WriteSVG(&chart))
		assert.Less(t, chart.Len(), 1_000_000, v.title())
		var svg struct {
			Height string `xml:"height,attr"`
		}
		require.NoError(t, xml.Unmarshal(chart.Bytes(), &svg))
		var height float64
		_, err := fmt.Sscan(strings.TrimSuffix(svg.Height, "pt"), &height)
		require.NoError(t, err)
		assert.Less(t, height, 2000.0, v.title())
	}
}

func TestBarsKeepTheirLengthAndNeighboursDiffer(t *testing.T) {
	for _, v := range []View{dealt(t, 2, 4, 88, "t"), dealt(t, 16, 8, 3000, "t"), dealt(t, 300, 4, 5000, "t")} {
		panels := v.panels()
		c := chart{coloured: prominent(panels, len(v.Problem.Tables), len(colours))}
		for _, p := range panels {
			longest := 0.0
			for _, s := range p.stacks {
				length := 0.0
				for i, part := range s.segments {
					if length += part.amount; i > 0 {
						assert.NotEqual(t, c.colour(s.segments[i-1].table, i-1), c.colour(part.table, i))
					}
				}
				assert.Equal(t, p.amount(v.Plan.Loads[s.device]), length)
				longest = max(longest, length)
			}
			for _, load := range v.Plan.Loads {
				require.LessOrEqual(t, p.amount(load), longest, "the fullest device is not drawn")
			}
		}
	}
}

func TestAxesHaveEnoughLabels(t *testing.T) {
	for end := 1e-9; end < 1e31; end *= 1.07 {
		assert.InDelta(t, 8, len(roundTicks(end)), 3, "up to %v", end)
	}
}
