//go:build !linux

package shm

import (
	"errors"
	"sync/atomic"
	"time"
)

// System is the Source for ranks that are processes. Only Linux has one.
type System struct{}

// Create implements Source.
func (System) Create(int) (*Region, Address, error) { return nil, Address{}, errors.ErrUnsupported }

// Attach implements Source.
func (System) Attach(Address, int) (*Region, error) { return nil, errors.ErrUnsupported }

func sleepOn(_ *atomic.Uint32, _ uint32, limit time.Duration) { time.Sleep(limit / 10) }

func wakeAll(*atomic.Uint32) {}
