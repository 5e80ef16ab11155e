package execute

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/hook"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// beforeHook is the user's last word, so its failure is a refusal.
func (o *operation) beforeHook(ctx context.Context) error {
	err := o.runHook(ctx, "beforeDisrupt", o.Cluster.Hooks.BeforeDisrupt)
	if o.hooked = err == nil; !o.hooked && !finding.IsRefusal(err) {
		return finding.Refuse(finding.From(err, finding.HookFailed)...)
	}
	return err
}

func (o *operation) afterHook(ctx context.Context) error {
	return o.runHook(ctx, "afterDisrupt", o.Cluster.Hooks.AfterDisrupt)
}

// removeHook may destroy the machine, and so has the grounds of a wipe.
func (o *operation) removeHook(ctx context.Context) error {
	if err := o.prove(ctx, o.grounds); err != nil {
		return err
	}
	return o.runHook(ctx, "afterRemove", o.Cluster.Hooks.AfterRemove)
}

// hookAddress returns the node's address, unless it is another machine's by now. A hook may
// fence or destroy what it finds there.
func (o *operation) hookAddress(ctx context.Context) string {
	address := o.spec.Address
	taken := slices.ContainsFunc(o.Cluster.Nodes, func(other *spec.Node) bool { return other.Name != o.node.Name && other.Address == address })
	if !taken && (o.node.Loss.Leaves || o.entry.Operation == journal.Remove) {
		// A stranger that is silent just now has not given the address back.
		planned := address == o.node.Desired.Address && o.isStranger(o.node.Seen)
		o.addressTaken = o.addressTaken || planned || o.isStranger(o.Observer.Machine(ctx, o.spec))
		taken = o.addressTaken
	}
	if !taken {
		return address
	}
	o.notice(finding.WrongMachine.Warnf("another machine has the address %s now, so the hooks get an empty TALWARD_ADDRESS", address))
	return ""
}

// isStranger reports whether what answers at the node's address is not known to be the old machine.
func (o *operation) isStranger(m facts.Machine) bool {
	silent := m.Access == facts.Unreachable && !m.Denied
	return m.Squatter != "" || m.Address == o.spec.Address && !silent && (o.entry.UUID == "" && len(o.entry.MACs) == 0 || !o.isOld(m))
}

func (o *operation) runHook(ctx context.Context, name string, args []spec.Text) error {
	// A run that has lost the lock must not undo what the next one's hook has done.
	if err := o.prove(ctx, o.locked); err != nil {
		return err
	}
	operation := o.entry.Operation
	if o.entry.Replaced != nil {
		operation = journal.Replace
	}
	env := []string{
		"TALWARD_CLUSTER=" + o.plan.Cluster, "TALWARD_OPERATION=" + string(operation), "TALWARD_HOOK=" + name,
		"TALWARD_NODE=" + o.node.Name, "TALWARD_POOL=" + o.node.Pool, "TALWARD_ROLE=" + o.node.Role,
		"TALWARD_ADDRESS=" + o.hookAddress(ctx), "TALWARD_UUID=" + o.entry.UUID,
	}
	err := hook.Run(ctx, filepath.Dir(o.Cluster.Path), spec.Values(args), env, o.Timeout, func(line string) { o.announce(name + ": " + line) })
	if err == nil {
		return nil
	}
	findings := o.node.Accepted.Apply(finding.List{finding.HookFailed.Errorf("the hook %s failed: %v", name, err).At(args[0].Source).
		Fixf("mend it, and run the same command again; it runs the hook again")})
	if findings.HasErrors() {
		return findings
	}
	o.notice(findings...)
	return nil
}
