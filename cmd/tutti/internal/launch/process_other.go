//go:build !linux

package launch

import "syscall"

// Only Linux lets a process adopt its orphans. Elsewhere the job's process
// groups are all that can be ended.
const adoptsOrphans = false

func adoptOrphans() {}

func groupAttributes(syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

func children() []int { return nil }
