package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// The network has one hidden layer of tanh units. Each unit's weights lie together:
// those of its inputs, its bias, and its share of the output.
const (
	samples    = 4000
	inputs     = 4
	units      = 23
	perUnit    = inputs + 2
	parameters = units * perUnit
)

// sample stands for reading one from a data set. x ends with a 1, for the biases.
func sample(id int64) (x [inputs + 1]float64, y float64) {
	random := rand.New(rand.NewPCG(7, uint64(id)))
	for i := range inputs {
		x[i] = 2*random.Float64() - 1
	}
	x[inputs] = 1
	return x, math.Sin(2*x[0]) + x[1]*x[2] - x[3]
}

func initialWeights() []float64 {
	random, weights := rand.New(rand.NewPCG(1, 2)), make([]float64, parameters)
	for i := range weights {
		weights[i] = random.NormFloat64() / 2
	}
	return weights
}

func predict(weights, x []float64) (hidden [units]float64, y float64) {
	for u := range hidden {
		w := weights[u*perUnit:]
		hidden[u] = math.Tanh(floats.Dot(w[:len(x)], x))
		y += w[len(x)] * hidden[u]
	}
	return hidden, y
}

// addGradient adds that of one sample's squared error.
func addGradient(gradient, weights []float64, id int64) {
	x, y := sample(id)
	hidden, predicted := predict(weights, x[:])
	slope := 2 * (predicted - y)
	for u, h := range hidden {
		g, share := gradient[u*perUnit:], weights[u*perUnit+len(x)]
		floats.AddScaled(g[:len(x)], slope*share*(1-h*h), x[:])
		g[len(x)] += slope * h
	}
}

func meanLoss(weights []float64) (loss float64) {
	for id := range int64(samples) {
		x, y := sample(id)
		_, predicted := predict(weights, x[:])
		loss += (predicted - y) * (predicted - y) / samples
	}
	return loss
}
