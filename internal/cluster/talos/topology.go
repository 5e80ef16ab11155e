package talos

import (
	"context"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/cluster/sysfs"
	"github.com/talward/talward/internal/model/facts"
)

// readText returns "" for a file that is not there.
func (c *Conn) readText(ctx context.Context, path string) (string, error) {
	text, err := c.readSmall(ctx, path)
	if Code(err) == codes.NotFound {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// ReadTopology reads the NUMA nodes and their huge pages, and the siblings of some CPUs.
func (c *Conn) ReadTopology(ctx context.Context, cpus []int) (facts.Topology, error) {
	// Talos writes a status once the kernel has answered, so the pools read after it are final.
	parameters, err := safe.StateListAll[*runtime.KernelParamStatus](ctx, c.client.COSI)
	if err != nil {
		return facts.Topology{}, err
	}
	host, err := sysfs.Topology(func(path string) (string, error) { return c.readText(ctx, "/sys/"+path) }, cpus)
	for parameter := range parameters.All() {
		pool, isPool := facts.PagePoolOf(strings.TrimPrefix(parameter.Metadata().ID(), "sys."))
		if pages, exists := host.Pages[pool]; isPool && exists {
			pages.Sized = true
			pages.Written, _ = strconv.ParseUint(strings.TrimSpace(parameter.TypedSpec().Current), 10, 64)
			pages.Before, _ = strconv.ParseUint(strings.TrimSpace(parameter.TypedSpec().Default), 10, 64)
			host.Pages[pool] = pages
		}
	}
	return host, err
}
