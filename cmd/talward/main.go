// Command talward looks after the nodes of a Talos Linux cluster from one file.
package main

import (
	"os"

	"github.com/talward/talward/internal/cli"
)

func main() { os.Exit(cli.Main()) }
