//go:build !linux

package testjob

import "syscall"

// ownGroup starts a process in a new group.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
