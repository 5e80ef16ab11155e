package profile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/run/live"
	"github.com/talward/talward/internal/run/session"
)

// worker changes one node as talward apply would: the same lock, plan, gates and journal.
type worker struct {
	Options
	client client.Client
	// fresh reads past the cache.
	fresh client.Reader
}

func (w *worker) change(ctx context.Context, j job, progress func(string)) outcome {
	result, state := w.apply(ctx, j, progress)
	if ctx.Err() != nil {
		return outcome{}
	}
	if !state.unfinished {
		if err := w.setUnfinished(ctx, j, false); client.IgnoreNotFound(err) != nil {
			result.Findings.Add(finding.From(err, finding.Failed)...)
		}
	} else if apierrors.IsNotFound(w.client.Get(ctx, client.ObjectKeyFromObject(j.resource), &v1alpha1.NodeProfile{})) {
		w.Events.Finding(ctx, j.resource, leftUnfinished(j.node.Name))
	}
	changesByOutcome.WithLabelValues(j.profile.Name, string(result.Outcome)).Inc()
	state.findings = explain(j, result)
	return state
}

// apply leaves the outcome's findings to its caller.
func (w *worker) apply(ctx context.Context, j job, progress func(string)) (result execute.Result, _ outcome) {
	asBefore := outcome{unfinished: j.resumes}
	failed := func(err error) (execute.Result, outcome) {
		return execute.Result{Outcome: execute.Refused, Findings: finding.From(err, finding.Failed)}, asBefore
	}
	// The config is amended only once the machine itself has shown its pools. A report
	// may be seconds old, and no node's word should shrink a pool.
	var host *facts.Topology
	s, err := live.Open(ctx, w.Access, live.Target{
		Node: j.node.Name,
		KubeletCPUs: func(ctx context.Context, node string) *facts.CPUSettings {
			if j.resumes && host == nil {
				// The report may be from before the interrupted run's last step, so the plan goes by the config.
				return nil
			}
			return w.kubeletCPUs(ctx, node)
		},
		Amend: func(node *spec.Node, config *machineconfig.Config) (amended *machineconfig.Config, err error) {
			if host == nil {
				node.Tuning = j.profile.Tuning(facts.Topology{})
				return config, nil
			}
			amended, node.Tuning, err = j.profile.Amend(config, *host)
			return amended, err
		},
	})
	if err != nil {
		return failed(err)
	}
	defer s.Close()
	scrub := s.Desired.Redactor.Values.Scrub
	defer func() {
		for i, f := range result.Findings {
			result.Findings[i].Message, result.Findings[i].Fix = scrub(f.Message), scrub(f.Fix)
		}
	}()
	run, ctx, err := s.Begin(ctx, session.Change{Timeout: w.Timeout, Progress: session.To(func(e event.Event) {
		if text := progressText(e); text != "" {
			progress(scrub(text))
		}
	})})
	if err != nil {
		return failed(err)
	}
	defer run.End()

	name := s.Nodes[0].Name
	seen := s.Facts.Machine(name).Tuning
	if seen.Problem != "" {
		return failed(finding.TopologyUnread.Errorf("the machine's NUMA nodes cannot be read: %s", seen.Problem))
	} else if seen.Read {
		host = &seen.Host
		if err := s.Derive(s); err != nil {
			return failed(err)
		}
	}
	p := s.Plan(ctx, plan.Apply)
	if node := p.Node(name); node.Action == plan.ActionReboot {
		p.Findings.Add(finding.Failed.Errorf("the change takes a reboot, which a profile never does").Fixf("talward reboot %s", name))
	}
	if slices.Contains(p.Node(name).Steps, plan.StepDrain) && !s.Journal[name].Touched {
		stranded, err := w.OwnPod.Ask(ctx, j.node.Name, "set mode: Preprovisioned, and run the commands that the status then has")
		if err != nil {
			return failed(err)
		}
		p.Findings.Add(stranded...)
	}
	begins := p.HasWork() && !p.Blocked()
	if begins {
		// The node may meet the profile before it is uncordoned, so only this tells the next process to look.
		if err := w.setUnfinished(ctx, j, true); err != nil {
			return failed(err)
		}
	}
	result = run.Finish(ctx, p)
	if result.Outcome == execute.Done {
		if begins {
			w.Events.Record(ctx, j.resource, corev1.EventTypeNormal, "node-changed", scrub(summary(j, p.Node(name))))
		}
		return result, outcome{changed: begins}
	}
	if !begins {
		return result, asBefore
	}
	// The executor closes the entry of a node that it has not touched.
	return result, outcome{unfinished: s.ReadJournal(ctx) != nil || s.Journal[name].Open()}
}

// progressText is what the status says of an event, or "" if it says nothing.
func progressText(e event.Event) string {
	if e.Kind == event.Waiting {
		return "waiting for " + e.Text
	}
	if e.Kind == event.Started {
		return e.Text
	}
	return ""
}

// kubeletCPUs goes by the agent, so the controller needs no right to reach kubelets.
func (w *worker) kubeletCPUs(ctx context.Context, name string) *facts.CPUSettings {
	var node corev1.Node
	var item v1alpha1.NodeReport
	if key := (client.ObjectKey{Name: name}); w.client.Get(ctx, key, &node) != nil || w.client.Get(ctx, key, &item) != nil {
		return nil
	}
	seen := nodeprofile.NodeOf(&node)
	seen.Report = &item.Status
	return seen.Kubelet(time.Now())
}

// setUnfinished refuses to begin for a profile that has changed since the job was picked.
func (w *worker) setUnfinished(ctx context.Context, j job, listed bool) error {
	return wait.RetryOnConflict(func() error {
		var now v1alpha1.NodeProfile
		if err := w.fresh.Get(ctx, client.ObjectKeyFromObject(j.resource), &now); err != nil {
			return err
		}
		if listed && (now.UID != j.resource.UID || now.Generation != j.resource.Generation || now.DeletionTimestamp != nil) {
			return finding.Failed.Errorf("the profile has changed since the plan was made")
		}
		names := now.Status.Unfinished
		if slices.Contains(names, j.node.Name) == listed {
			return nil
		}
		if names = slices.DeleteFunc(names, func(name string) bool { return name == j.node.Name }); listed {
			names = append(names, j.node.Name)
		}
		now.Status.Unfinished = slices.Sorted(slices.Values(names))
		return w.client.Status().Update(ctx, &now)
	})
}

// summary names what was changed.
func summary(j job, node *plan.Node) string {
	lines := []string{j.node.Name + ": the change is done and verified"}
	for _, change := range node.Changes {
		lines = append(lines, fmt.Sprintf("%s: %s", change.Field, change.New))
	}
	return strings.Join(lines, "\n")
}

// explain keeps the findings that say why a node does not meet its profile, in words for
// someone who has run no command.
func explain(j job, result execute.Result) (findings finding.List) {
	for _, f := range result.Findings {
		// The planner only warns of these when the config is right already.
		if result.Outcome == execute.Done && (f.Code == finding.HugePagesShort || f.Code == finding.KubeletDiffers) {
			f.Severity = finding.Error
		}
		if f.Severity != finding.Error && (result.Outcome == execute.Done || f.Code != finding.OperationOpen || f.Severity == finding.Note) {
			continue
		}
		if f.Code == finding.HugePagesShort {
			f.Fix += ", or without a cluster file: " + strings.Join([]string{
				shell.Command("kubectl", "drain", j.node.Name, "--ignore-daemonsets", "--delete-emptydir-data"),
				shell.Command("talosctl", "--nodes", j.node.Address, "reboot"), shell.Command("kubectl", "uncordon", j.node.Name),
			}, " && ")
		}
		if f.Node != "" && !slices.Contains(f.AllNodes(), j.node.Name) {
			f.Message = strings.Join(f.AllNodes(), ", ") + ": " + f.Message
		}
		f.Fix = strings.ReplaceAll(f.Fix, "run the same command again", "the controller tries again")
		f.Node, f.Nodes, f.Source = "", nil, finding.Source{}
		findings.Add(f)
	}
	return findings
}
