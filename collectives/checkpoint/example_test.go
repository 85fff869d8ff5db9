package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/world/partition"
)

// twice runs a job and then runs it again in the same directory, as a launcher
// does after a failure.
func twice(job func(ctx context.Context, g *collectives.Group, dir string, crash bool) error) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	for _, crash := range []bool{true, false} {
		g, err := collectives.Open(ctx)
		if err != nil {
			log.Fatal(err)
		}
		if err := errors.Join(job(ctx, g, dir, crash), g.Close()); err != nil {
			fmt.Println(err)
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

func Example() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, crash bool) (err error) {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()

		var global struct{ Round, Total int }
		local := rand.New(rand.NewPCG(1, uint64(g.Rank())))
		if _, err := store.Load(ctx, &global, &local); err != nil {
			return err
		}
		for global.Round < 3 {
			dice := []int{1 + local.IntN(6)}
			if err := collectives.AllReduce(ctx, g, dice, collectives.Sum); err != nil {
				return err
			}
			global.Round++
			global.Total += dice[0]
			if err := store.Save(ctx, &global, &local); err != nil {
				return err
			}
			fmt.Println("saved version", store.Version())
			if crash && global.Round == 2 {
				return errors.New("the power fails")
			}
		}
		return nil
	})
	// Output:
	// saved version 1
	// saved version 2
	// the power fails
	// saved version 3
}

func ExampleAllReduce() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, _ bool) error {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		samples := []int{0, 2, 2, 1, 2}

		histogram := make([]int, 3)
		err = checkpoint.AllReduce(ctx, store, histogram, collectives.Sum, func(counts []int) error {
			fmt.Println("counting")
			for _, sample := range samples {
				counts[sample]++
			}
			return nil
		})
		fmt.Println(histogram)
		return errors.Join(err, store.Close())
	})
	// Output:
	// counting
	// [1 1 3]
	// [1 1 3]
}

// A model of several large arrays is one struct, and each array streams.
func ExampleStore_Load() {
	type Network struct {
		Epoch    int
		Weights  []*mat.Dense
		Momentum map[string][]float32
	}
	twice(func(ctx context.Context, g *collectives.Group, dir string, _ bool) (err error) {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()

		var net Network // empty, so that Load's arrays are the only ones
		version, err := store.Load(ctx, &net, nil)
		if err != nil {
			return err
		}
		if version == 0 {
			net.Weights = []*mat.Dense{mat.NewDense(784, 128, nil), mat.NewDense(128, 10, nil)}
			net.Momentum = map[string][]float32{"hidden": make([]float32, 784*128)}
		}
		net.Epoch++
		fmt.Println("epoch", net.Epoch, "with", len(net.Weights), "layers")
		return store.Save(ctx, &net, nil)
	})
	// Output:
	// epoch 1 with 2 layers
	// epoch 2 with 2 layers
}

// A job that is pre-empted saves the last step that it finished.
func Example_lastSave() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, preempted bool) (err error) {
		ctx, sigterm := context.WithCancel(ctx) // as in collectives.Main
		defer sigterm()
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		var state struct{ Step int }
		if _, err := store.Load(ctx, &state, nil); err != nil {
			return err
		}
		fmt.Println("starting after step", state.Step)
		step := func(ctx context.Context) error {
			if state.Step++; preempted && state.Step == 7 {
				sigterm()
			}
			return g.Barrier(ctx)
		}

		work := context.WithoutCancel(ctx)
		for stop := false; !stop && state.Step < 1000; {
			if err := step(work); err != nil {
				return err
			}
			if stop, err = g.ShouldStop(ctx); err != nil {
				return err
			}
		}
		return store.Save(work, &state, nil)
	})
	// Output:
	// starting after step 0
	// starting after step 7
}

func ExampleStore_LoadSharded() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, _ bool) (err error) {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()

		const rows, width = 3, 2
		var state struct{ Epoch int }
		lo, hi, err := partition.Range(rows, g.Rank(), g.Size())
		if err != nil {
			return err
		}
		table := checkpoint.Box[float32]{
			Array: "embeddings", Shape: []int{rows, width},
			Offset: []int{lo, 0}, Extent: []int{hi - lo, width},
			Data: make([]float32, (hi-lo)*width),
		}
		if _, err := store.LoadSharded(ctx, &state, nil, table); err != nil {
			return err
		}
		state.Epoch++
		table.Data[state.Epoch] = 0.5
		fmt.Println(table.Data)
		return store.SaveSharded(ctx, &state, nil, table)
	})
	// Output:
	// [0 0.5 0 0 0 0]
	// [0 0.5 0.5 0 0 0]
}

// Each rank takes over the queues of some ranks of the earlier job.
func ExampleStore_LoadLocalOf() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, _ bool) (err error) {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()

		var global struct{}
		var queue []string
		if _, err := store.Load(ctx, &global, nil); err != nil {
			return err
		}
		for old := g.Rank(); old < store.SavedRanks(); old += g.Size() {
			var theirs []string
			if err := store.LoadLocalOf(ctx, old, &theirs); err != nil {
				return err
			}
			queue = append(queue, theirs...)
		}
		queue = append(queue, "task")
		fmt.Println(queue)
		return store.Save(ctx, &global, queue)
	})
	// Output:
	// [task]
	// [task task]
}

func ExampleByName() {
	twice(func(ctx context.Context, g *collectives.Group, dir string, earlier bool) (err error) {
		store, err := checkpoint.Open(ctx, g, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		if earlier {
			return store.Save(ctx, struct{ Epoch, Patience int }{12, 3}, nil)
		}

		type Training struct {
			Epoch int
			Decay float64
		}
		state := Training{Decay: 0.01}
		match := checkpoint.ByName(&state)
		if _, err := store.Load(ctx, match, nil); err != nil {
			return err
		}
		fmt.Println(state, match.Missing, match.LeftOver) // {12 0.01} [.Decay] [.Patience]
		return nil
	})
	// Output: {12 0.01} [.Decay] [.Patience]
}
