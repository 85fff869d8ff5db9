package mesh_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

type caseInput struct {
	Devices, Ranks, First, Second []world.Rank
	Rank                          world.Rank
	Stage                         int
	Shape                         []int
	Name                          string
	Names, Axes                   []string
	StageMap                      []int `json:"stage_map"`
	SplitNum                      int   `json:"split_num"`
	TensorMap                     []int `json:"tensor_map"`
}

// caseErrors gives our words for each error that the cases describe.
var caseErrors = map[string]string{
	"stage sizes do not add up to the device count": "add up to 3, not to the 4 ranks",
	"stage size not positive":                       "stage 1 has size 0",
	"repeated device":                               "rank 1 is repeated",
	"repeated rank":                                 "rank 1 is repeated",
	"own rank is not a device":                      "rank 9 is not a member",
	"rank is not a device":                          "rank 8 is not a member",
	"no such stage":                                 "no stage 2",
	"rank not in the stage":                         "rank 12 is not a member of stage 0",
	"split does not divide the stage":               "into 3 equal pieces",
	"split not positive":                            "into 0 equal pieces",
	"name already has other members":                `"1-2" already stands for another group`,
	"unknown name":                                  `no group is named "never-created"`,
	"shape does not match the device count":         "does not match the 9 ranks",
	"map entry out of range":                        "is outside -1 to 1",
}

func (in caseInput) dims() []mesh.Dim {
	dims := make([]mesh.Dim, len(in.Shape))
	for i, size := range in.Shape {
		dims[i] = mesh.Dim{Name: strconv.Itoa(i), Size: size}
		if in.Names != nil {
			dims[i].Name = in.Names[i]
		}
	}
	return dims
}

func asJSON[T any](v T, err error) (string, error) { return string(must(json.Marshal(v))), err }

func (in caseInput) stages() (string, error) {
	p, err := mesh.NewPipeline(in.Devices, in.StageMap...)
	if err != nil {
		return "", err
	}
	var stages [][]world.Rank
	for stage := range p.NumStages() {
		stages = append(stages, must(p.Stage(stage)))
	}
	return fmt.Sprintf(`{"device_num": %d, "stages": %s}`, p.Size(), must(json.Marshal(stages))), errorOf(p.StageOf(in.Rank))
}

func (in caseInput) groupsAlongDims() (groups [][]world.Rank, err error) {
	m, err := mesh.FromRanks(in.Devices, in.dims()...)
	if err != nil {
		return nil, err
	}
	for _, dim := range m.Dims() {
		group, err := m.Group(in.Rank, dim.Name)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (in caseInput) run(op string) (string, error) {
	registry := must(mesh.NewRegistry(upTo(8)))
	switch op {
	case "init":
		return in.stages()
	case "stage_devices":
		return asJSON(must(mesh.NewPipeline(in.Devices, in.StageMap...)).Stage(in.Stage))
	case "global_device_list":
		return asJSON(must(mesh.NewPipeline(in.Devices, in.StageMap...)).Slice(in.Rank, in.Stage, in.SplitNum))
	case "group_name":
		return fmt.Sprintf(`{"rank_list_name": %q}`, must(mesh.RankList(in.Ranks))), nil
	case "create_group":
		return asJSON(registry.Add(in.Ranks))
	case "create_group_twice":
		first, second := must(registry.Add(in.First)), must(registry.Add(in.Second))
		return fmt.Sprintf(`{"same_name": %t, "members": %s}`, first == second, must(asJSON(registry.Ranks(second)))), nil
	case "create_named_group_twice":
		if err := registry.AddNamed(in.Name, in.First); err != nil {
			panic(err)
		}
		return "", registry.AddNamed(in.Name, in.Second)
	case "ranks_by_name":
		return asJSON(registry.Ranks(in.Name))
	case "groups_along_dims":
		return asJSON(in.groupsAlongDims())
	case "group_by_tensor_map":
		return asJSON(must(mesh.FromRanks(in.Devices, in.dims()...)).GroupByTensorMap(in.Rank, in.TensorMap))
	case "all_groups":
		return asJSON(overShape(in.dims()).Groups(in.Axes...))
	default:
		panic("unknown operation " + op)
	}
}

func TestReferenceCases(t *testing.T) {
	var cases []struct {
		Op, Error string
		In        caseInput
		Want      json.RawMessage
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/mesh.json")), &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(c.Op, func(t *testing.T) {
			got, err := c.In.run(c.Op)
			if c.Error != "" {
				require.Contains(t, caseErrors, c.Error)
				require.ErrorContains(t, err, caseErrors[c.Error])
				return
			}
			require.NoError(t, err)
			require.JSONEq(t, string(c.Want), got)
		})
	}
}
