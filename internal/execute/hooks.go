package execute

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/hook"
	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/spec"
)

// beforeHook is the user's last word, so its failure is a refusal.
func (o *operation) beforeHook(ctx context.Context) error {
	failures := o.runHook(ctx, "beforeDisrupt", o.Cluster.Hooks.BeforeDisrupt)
	if o.hooked = len(failures) == 0; !o.hooked {
		return finding.Refuse(failures...)
	}
	return nil
}

func (o *operation) afterHook(ctx context.Context) error {
	return failure(o.runHook(ctx, "afterDisrupt", o.Cluster.Hooks.AfterDisrupt))
}

func (o *operation) removeHook(ctx context.Context) error {
	return failure(o.runHook(ctx, "afterRemove", o.Cluster.Hooks.AfterRemove))
}

func failure(findings finding.List) error {
	if len(findings) == 0 {
		return nil
	}
	return findings
}

func (o *operation) runHook(ctx context.Context, name string, args []spec.Text) finding.List {
	operation := o.entry.Operation
	if o.entry.Replaced != nil {
		operation = journal.Replace
	}
	// A hook that destroys a machine by its address must not get another node's.
	address := o.spec.Address
	if slices.ContainsFunc(o.Cluster.Nodes, func(other *spec.Node) bool { return other.Name != o.node.Name && other.Address == address }) {
		address = ""
	}
	env := []string{
		"TALWARD_CLUSTER=" + o.plan.Cluster, "TALWARD_OPERATION=" + string(operation), "TALWARD_HOOK=" + name,
		"TALWARD_NODE=" + o.node.Name, "TALWARD_POOL=" + o.node.Pool, "TALWARD_ROLE=" + o.node.Role,
		"TALWARD_ADDRESS=" + address, "TALWARD_UUID=" + o.entry.UUID,
	}
	err := hook.Run(ctx, filepath.Dir(o.Cluster.Path), spec.Values(args), env, o.Timeout, func(line string) { o.announce(name + ": " + line) })
	if err == nil {
		return nil
	}
	findings := o.node.Accepted.Apply(finding.List{finding.HookFailed.Errorf("the hook %s failed: %v", name, err).At(args[0].Source).
		Fixf("mend it, and run the same command again; it runs the hook again")})
	o.notice(findings[:len(findings)-len(findings.Errors())]...)
	return findings.Errors()
}
