// Command talward looks after the nodes of a Talos Linux cluster from one file.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/talward/talward/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
