// Package component judges the flags of etcd and of the Kubernetes control plane
// the way that those programs will. Talos passes any flag on, so a bad one shows
// only when its program exits, which for etcd is at the next reboot.
package component

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

// Program is the name of a component's executable.
type Program string

// The programs that talward has tables for.
const (
	Etcd              Program = "etcd"
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Scheduler         Program = "kube-scheduler"
)

// Programs lists them.
var Programs = []Program{Etcd, APIServer, ControllerManager, Scheduler}

// The releases of etcd that its table covers.
const oldestEtcd, newestEtcd = 5, 7

// UnknownEtcd stands for a release of etcd that is newer than the table.
const UnknownEtcd = newestEtcd + 1

func (p Program) covered() (oldest, newest int) {
	if p == Etcd {
		return oldestEtcd, newestEtcd
	}
	return int(featuregate.Oldest), int(featuregate.Newest)
}

func (p Program) release(minor int) string {
	if p == Etcd {
		return "etcd " + version.EtcdMinor(minor).String()
	}
	return "Kubernetes " + version.Minor(minor).String()
}

// Settings are what a machine config says about one program.
type Settings struct {
	Program Program
	// Release is the program's minor version.
	Release int
	Talos   version.Minor
	// Flags is extraArgs.
	Flags map[string][]string
	// Mounts are the places in the program's container that extraVolumes fills.
	Mounts []string
	// Files holds what the config itself writes, by its path in the container.
	Files map[string]string
	// Configured are the admission plugins that the config has a configuration for.
	Configured []string
	PodSubnets []netip.Prefix
}

// Problem is a finding with the flag that causes it, as that is written.
type Problem struct {
	finding.Finding
	Flag string
}

type judge struct {
	Settings
	// values and written have the flags that passed on their own, by their proper names.
	values   map[string][]string
	written  map[string]string
	problems []Problem
}

// Check returns the flags on which the program would exit.
func Check(settings Settings) []Problem {
	if oldest, _ := settings.Program.covered(); settings.Release < oldest {
		return nil
	}
	j := &judge{Settings: settings, values: map[string][]string{}, written: map[string]string{}}
	for _, written := range slices.Sorted(maps.Keys(j.Flags)) {
		j.read(written)
	}
	j.checkChoices()
	j.checkFiles()
	if j.Program == Etcd {
		j.checkEtcd()
	} else {
		j.checkKubernetes()
	}
	return j.problems
}

// read judges one flag's name and the type of its values.
func (j *judge) read(written string) {
	flag := written
	if j.Program != Etcd {
		flag = strings.ReplaceAll(written, "_", "-")
	}
	j.written[flag] = written
	if !j.has(flag, flagSection, "flag", flag) {
		return
	}
	for _, value := range j.Flags[written] {
		// The kubelet expands $(POD_IP) and the like.
		if j.Program != Etcd && strings.Contains(value, "$(") {
			return
		}
		if want := mismatch(tables()[j.Program][flagSection][flag].valueType, value); want != "" {
			j.refuse(flag, "write "+want, "the flag %s cannot be %q", flag, value)
			return
		}
	}
	if len(j.Flags[written]) > 0 {
		j.values[flag] = j.Flags[written]
	}
}

// has reports whether the release has a name in a section of its table, and refuses the flag if not.
func (j *judge) has(flag, sectionName, noun, name string) bool {
	names := tables()[j.Program][sectionName]
	switch e, known := names[name]; {
	case !known:
		j.refuse(flag, suggest.Respell(strings.TrimLeft(name, "-"), names.names(j.Release)), "it has no %s %s", noun, name)
	case j.Release < e.first:
		j.refuse(flag, "take it out until that upgrade is done", "the %s %s came with %s", noun, name, j.Program.release(e.first))
	case !e.in(j.Release):
		fix := "take it out"
		if successor, renamed := strings.CutPrefix(name, "experimental-"); renamed && slices.Contains(names.names(j.Release), successor) {
			fix = "write " + successor
		}
		j.refuse(flag, fix, "the %s %s was removed in %s", noun, name, j.Program.release(e.last+1))
	default:
		return true
	}
	return false
}

// refuse reports a flag on which the program exits. Of a release that is newer
// than the tables, that is only likely.
func (j *judge) refuse(flag, fix, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	f := finding.ControlPlaneBroken.Errorf("%s would not start: %s", j.Program, reason).Fixf("%s", fix)
	if _, newest := j.Program.covered(); j.Release > newest {
		f = finding.ControlPlaneBroken.Warnf("talward's tables end at %s, and by them %s", j.Program.release(newest), f.Message).
			Fixf("unless %s takes it, %s", j.Program.release(j.Release), fix)
	}
	j.problems = append(j.problems, Problem{f, j.written[flag]})
}

func (j *judge) given(flag string) bool { return j.values[flag] != nil }

// text returns the value of a flag that holds one: the last wins.
func (j *judge) text(flag string) string {
	if !j.given(flag) {
		return ""
	}
	return j.values[flag][len(j.values[flag])-1]
}

// items returns the values of a flag that holds a list.
func (j *judge) items(flag string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(j.values[flag], ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// firstGiven returns the flag to blame for a conflict with the others' defaults.
func (j *judge) firstGiven(flags ...string) string {
	return flags[max(0, slices.IndexFunc(flags, j.given))]
}

func (j *judge) sorted() []string { return slices.Sorted(maps.Keys(j.values)) }

// gates calls each with the feature gates that are well formed.
func (j *judge) gates(each func(gate string, value bool)) {
	for _, item := range j.items("feature-gates") {
		gate, text, _ := strings.Cut(item, "=")
		if value, err := strconv.ParseBool(strings.TrimSpace(text)); err != nil {
			j.refuse("feature-gates", "write NAME=true or NAME=false, with commas between the gates", "the flag feature-gates has %q", item)
		} else {
			each(strings.TrimSpace(gate), value)
		}
	}
}
