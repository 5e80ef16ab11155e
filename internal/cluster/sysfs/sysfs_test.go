package sysfs

import (
	"errors"
	"reflect"
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

// A machine with a gap in its NUMA nodes, of which the second has no pool of 1Gi pages.
var files = map[string]string{
	"devices/system/node/online":                                             "0,2\n",
	"devices/system/node/node0/cpulist":                                      "0-1,4-5\n",
	"devices/system/node/node0/meminfo":                                      "Node 0 MemTotal:        8388608 kB\nNode 0 MemFree: 1024 kB\n",
	"devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages":      "512\n",
	"devices/system/node/node0/hugepages/hugepages-2048kB/free_hugepages":    "500\n",
	"devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages":   "2\n",
	"devices/system/node/node0/hugepages/hugepages-1048576kB/free_hugepages": "1\n",
	"devices/system/node/node2/cpulist":                                      "2-3,6-7\n",
	"devices/system/node/node2/meminfo":                                      "Node 2 MemTotal:        4194304 kB\n",
	"devices/system/node/node2/hugepages/hugepages-2048kB/nr_hugepages":      "0\n",
	"devices/system/node/node2/hugepages/hugepages-2048kB/free_hugepages":    "0\n",
	"devices/system/cpu/cpu1/topology/thread_siblings_list":                  "1,5\n",
}

func TestTheTopologyIsInBytesAndHasOnlyThePoolsThatExist(t *testing.T) {
	want := facts.Topology{
		NUMANodes: map[int]facts.NUMANode{0: {CPUs: "0-1,4-5", Memory: 8 << 30}, 2: {CPUs: "2-3,6-7", Memory: 4 << 30}},
		Pages: map[facts.PagePool]facts.Pages{
			{NUMANode: 0, Size: 2 << 20}: {Total: 512, Free: 500},
			{NUMANode: 0, Size: 1 << 30}: {Total: 2, Free: 1},
			{NUMANode: 2, Size: 2 << 20}: {},
		},
		Siblings: map[int]string{1: "1,5", 99: ""},
	}
	got, err := Topology(func(path string) (string, error) { return files[path], nil }, []int{1, 99})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAnyFileThatCannotBeReadFailsTheWhole(t *testing.T) {
	lost := errors.New("the connection was lost")
	for broken := range files {
		_, err := Topology(func(path string) (string, error) {
			if path == broken {
				return "", lost
			}
			return files[path], nil
		}, []int{1})
		if !errors.Is(err, lost) {
			t.Errorf("%s: got %v", broken, err)
		}
	}
}

func TestAKernelWithoutNUMANodesIsNotAnEmptyMachine(t *testing.T) {
	for _, online := range []string{"", "\n", "none\n"} {
		if got, err := Topology(func(string) (string, error) { return online, nil }, nil); err == nil {
			t.Errorf("%q: got %+v", online, got)
		}
	}
}
