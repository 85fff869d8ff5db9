// Package e2e tests collectives over TCP from outside: with real processes that
// are killed and stopped, on hosts that are cut off, and under torchrun.
package e2e
