package gate

import "github.com/talward/talward/internal/base/finding"

// Unmanaged refuses, as kubectl drain does, to evict pods that nothing would bring back.
func Unmanaged(pods []string) finding.List {
	if len(pods) == 0 {
		return nil
	}
	return finding.List{finding.UnmanagedPods.Errorf("these pods would be deleted, and no controller brings them back: %s",
		finding.FewOf(pods)).
		Fixf("let them finish, or run them under a Deployment, StatefulSet or Job")}
}

// Scratch notes the pods whose emptyDir volumes the drains discard.
func Scratch(pods []string) finding.List {
	if len(pods) == 0 {
		return nil
	}
	return finding.List{finding.LocalData.Notef("draining discards what these pods have in emptyDir volumes: %s", finding.FewOf(pods))}
}

// Evicted refuses a NoExecute taint that pods of the node do not tolerate.
func Evicted(taint string, pods []string, source finding.Source) finding.List {
	if len(pods) == 0 {
		return nil
	}
	return finding.List{finding.TaintEvicts.Errorf("the taint %s would delete these pods, whatever their PodDisruptionBudgets say: %s",
		taint, finding.FewOf(pods)).At(source).
		Fixf("give the pods a toleration; or to move them gently, use NoSchedule first and kubectl drain the node")}
}
