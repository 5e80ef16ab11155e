//go:build unix

package cli

import "syscall"

// forbidCoreFiles keeps an abort from leaving the cluster's keys in the project's folder.
func forbidCoreFiles() { _ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) }
