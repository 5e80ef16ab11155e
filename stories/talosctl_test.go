package stories

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// get returns the specs of a node's resources, whether or not it has a config.
func get[Spec any](w *world, node, kind string) (specs []Spec) {
	w.Helper()
	text, err := w.ask(node, "get", kind, "-o", "json")
	if err != nil {
		var insecure error
		if text, insecure = w.ask(node, "get", kind, "-o", "json", "--insecure"); insecure != nil {
			w.Fatal(errors.Join(err, insecure))
		}
	}
	for stream := json.NewDecoder(strings.NewReader(text)); stream.More(); {
		var resource struct{ Spec Spec }
		w.must(stream.Decode(&resource))
		specs = append(specs, resource.Spec)
	}
	return specs
}

func find[Spec any](w *world, node, kind, what string, matches func(Spec) bool) Spec {
	w.Helper()
	specs := get[Spec](w, node, kind)
	i := slices.IndexFunc(specs, matches)
	if i < 0 {
		w.Fatalf("%s has no %s among its %s: %+v", node, what, kind, specs)
	}
	return specs[i]
}

type disk struct {
	Path   string `json:"dev_path"`
	Serial string
}

// volume is what Talos finds on a disk or a partition.
type volume struct {
	Path       string `json:"dev_path"`
	Label      string `json:"partition_label"`
	Name, UUID string
}

type linkAddress struct{ Address, LinkName string }

func (w *world) volumeOn(node, serial string) volume {
	w.Helper()
	path := find(w, node, "disks", serial, func(d disk) bool { return d.Serial == serial }).Path
	return find(w, node, "discoveredvolumes", path, func(v volume) bool { return v.Path == path })
}

// filesystem returns the UUID of what is on a partition, which changes with each wipe.
func (w *world) filesystem(node, label string) string {
	w.Helper()
	return find(w, node, "discoveredvolumes", label, func(v volume) bool { return v.Label == label && v.UUID != "" }).UUID
}

// link returns the name of the link that has an address.
func (w *world) link(node, address string) string {
	w.Helper()
	return find(w, node, "addresses", address, func(a linkAddress) bool { return strings.HasPrefix(a.Address, address+"/") }).LinkName
}

const bootIDFile = "/proc/sys/kernel/random/boot_id"

func (w *world) bootID(node string) string {
	w.Helper()
	return w.talosctl(node, "read", bootIDFile)
}

var stageQuery = []string{"get", "machinestatus", "-o", "jsonpath={.spec.stage}"}

// stageIs asks with a certificate, unless the stage is one without a config.
func (w *world) stageIs(node, stage string) error {
	args := slices.Clone(stageQuery)
	if stage == "maintenance" {
		args = append(args, "--insecure")
	}
	return is(w.ask(node, args...))(stage)
}

func (w *world) awaitMaintenance(node string) {
	w.Helper()
	w.eventually(node+" in maintenance mode", func() error { return w.stageIs(node, "maintenance") })
}

// awaitAnotherBoot returns once a node with a config answers again.
func (w *world) awaitAnotherBoot(node, before string) {
	w.Helper()
	w.eventually(node+" to boot again", func() error {
		now, err := w.ask(node, "read", bootIDFile)
		if now == before {
			return errors.New("it has not gone down")
		}
		return err
	})
}

var votingMember = regexp.MustCompile(`(?m)^\S+ +([0-9a-f]+) +(\S+) .* false$`)

// members returns the ids of etcd's voting members as a node sees them, by their hostnames.
func (w *world) members(node string) (map[string]string, error) {
	text, err := w.ask(node, "etcd", "members")
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, row := range votingMember.FindAllStringSubmatch(text, -1) {
		ids[row[2]] = row[1]
	}
	if len(ids) != strings.Count(text, "\n") {
		return nil, fmt.Errorf("etcd has a learner, or two members of one name:\n%s", text)
	}
	return ids, nil
}

// is compares what a program printed: is(w.try(...))("text").
func is(got string, err error) func(want string) error {
	return func(want string) error {
		if err == nil && got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	}
}
