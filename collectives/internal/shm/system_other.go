//go:build !linux

package shm

import "errors"

// System is the Source for ranks that are processes. Only Linux has one: here
// there is no region, and so no use for the other methods.
type System struct{ Source }

// Create implements Source.
func (System) Create(int) (*Region, Address, error) { return nil, Address{}, errors.ErrUnsupported }

// CreateSparse implements Source.
func (s System) CreateSparse(size int) (*Region, Address, error) { return s.Create(size) }

// Attach implements Source.
func (System) Attach(Address, int) (*Region, error) { return nil, errors.ErrUnsupported }
