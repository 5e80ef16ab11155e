//go:build !unix

package cli

func forbidCoreFiles() {}
