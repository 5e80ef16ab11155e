package lab

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing/fstest"
)

// Files returns a machine's files, /sys and /proc among them, as a program on it would see
// them. Each read is of the machine as it is then, and fails while that is off.
func (l *Lab) Files(node string) fs.FS { return machineFiles{l, node} }

type machineFiles struct {
	lab  *Lab
	node string
}

func (f machineFiles) Open(name string) (fs.File, error) {
	files := under(f.lab, func() map[string]string {
		i := slices.IndexFunc(f.lab.machines, func(m *machine) bool { return m.name == f.node })
		if i < 0 || f.lab.machines[i].boot == nil {
			return nil
		}
		return f.lab.machines[i].boot.files()
	})
	if files == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("no such machine is running")}
	}
	tree := fstest.MapFS{}
	for path, text := range files {
		if !strings.HasSuffix(path, "/") {
			tree[path[1:]] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return tree.Open(name)
}

// isolatedCPUs is the list of the last isolcpus argument, unless its flags leave the scheduler alone.
func isolatedCPUs(cmdline string) (list string) {
	for arg := range strings.FieldsSeq(cmdline) {
		value, found := strings.CutPrefix(arg, "isolcpus=")
		if first := strings.IndexAny(value, "0123456789"); found && first >= 0 && (first == 0 || strings.Contains(value[:first], "domain")) {
			list = value[first:]
		}
	}
	return list
}
