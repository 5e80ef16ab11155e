package facts

// Traces are signs that a machine has been part of a working cluster.
type Traces struct {
	EtcdData Answer
	// EtcdFailed says that Talos has given up starting etcd in this boot.
	EtcdFailed bool
	// Joined says whether the kubelet holds a certificate from an API server.
	Joined Answer
	// ControlPlanes are the hostnames of those that cluster discovery lists.
	ControlPlanes []string
	// Mark is what a restore of etcd has left in a control plane's META, and MarkProblem why that is unknown.
	Mark, MarkProblem string
	// CephMon says that it has a mon's data. It is asked before a wipe without Kubernetes.
	CephMon Answer
}
