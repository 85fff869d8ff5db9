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
