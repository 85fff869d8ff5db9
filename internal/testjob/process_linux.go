package testjob

import "syscall"

// ownGroup starts a process in a new group, and ends it if the test dies.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
