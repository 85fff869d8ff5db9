package planner

import (
	"slices"
	"strings"
)

// TorchRec's and FBGEMM's names, where case and punctuation are not the only
// difference. They are written as respell compares them.
var (
	kernelNames    = map[string]Storage{"fused": InHBM, "dense": InHBM, "fuseduvm": InDDR, "fuseduvmcaching": Cached}
	cpuKernelNames = map[string]Storage{"fused": InDDR, "dense": InDDR}
	dataTypeNames  = map[string]Element{"fp64": Float64, "fp32": Float32, "fp16": Float16, "bf16": BFloat16}
	optimizerNames = map[string]Optimizer{"exactsgd": SGD, "exactadagrad": Adagrad, "exactrowwiseadagrad": RowWiseAdagrad}
)

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "")

// respell returns the planner's spelling of a name, or the name if it has none.
// A qualifier, as in ShardingType.TABLE_WISE, is ignored.
func respell[T ~string](name T, known []T, others map[string]T) T {
	if name == "" || slices.Contains(known, name) {
		return name
	}
	plain := punctuation.Replace(strings.ToLower(string(name[strings.LastIndex(string(name), ".")+1:])))
	for _, k := range known {
		if punctuation.Replace(string(k)) == plain {
			return k
		}
	}
	if k, ok := others[plain]; ok {
		return k
	}
	return name
}

func (p *Problem) respell() {
	kernels := kernelNames
	if p.Topology.cpusOnly() {
		kernels = cpuKernelNames
	}
	p.Optimizer = respell(p.Optimizer, optimizers, optimizerNames)
	for i := range p.Tables {
		t := &p.Tables[i]
		t.Placement = respell(t.Placement, placements, nil)
		t.Element = respell(t.Element, elements, dataTypeNames)
		t.Optimizer = respell(t.Optimizer, optimizers, optimizerNames)
		for n, s := range t.Shardings {
			t.Shardings[n] = respell(s, shardings, nil)
		}
		for n, s := range t.Storages {
			t.Storages[n] = respell(s, storages, kernels)
		}
	}
}

func (p *Plan) respell() {
	for name, l := range p.Layouts {
		p.Layouts[name] = Layout{respell(l.Sharding, shardings, nil), respell(l.Storage, storages, kernelNames), l.Shards}
	}
}
