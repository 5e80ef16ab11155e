package controlplane

import "syscall"

// dieWithParent also keeps a terminal's Ctrl-C for the lab, which stops things in order.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
