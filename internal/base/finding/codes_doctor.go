package finding

// What doctor finds.
var (
	DiskPressure      = define("disk-pressure", Never, "`/var` or another volume is full or filling, or the kubelet reports disk pressure.")
	MemoryPressure    = define("memory-pressure", Never, "A node is short of memory.")
	PIDPressure       = define("pid-pressure", Never, "A node is short of process ids.")
	ServiceFailing    = define("service-failing", Never, "A Talos service or a control-plane pod is not running, or not healthy.")
	VolumeNotReady    = define("volume-not-ready", Never, "Talos cannot find, provision or open a volume.")
	TalosDiagnostic   = define("talos-diagnostic", Never, "Talos has raised one of its own warnings.")
	EtcdNoQuorum      = define("etcd-no-quorum", Never, "etcd has lost quorum, so Kubernetes is down.")
	EtcdAlarm         = define("etcd-alarm", Never, "etcd refuses writes: its database exceeds its quota, or a member is corrupt.")
	EtcdLearner       = define("etcd-learner", Never, "An etcd member is still a non-voting learner.")
	EtcdNotMember     = define("etcd-not-member", Never, "A control plane was removed from etcd, or has not joined it.")
	EtcdMemberDown    = define("etcd-member-down", Never, "A control plane answers, but its etcd member does not work.")
	CertificateExpiry = define("certificate-expiry", Never, "A CA or node certificate has expired, or expires soon.")
	ClockWrong        = define("clock-wrong", Never,
		"A node's or the workstation's clock is wrong or unsynchronized, or an upgrade may break time sync.")
	EndpointUnreachable = define("endpoint-unreachable", Never,
		"A kubelet or the workstation cannot reach Kubernetes at the cluster's endpoint.")
	TokenRejected = define("token-rejected", Never, "Kubernetes does not accept a node's bootstrap token.")
	WrongCA       = define("wrong-ca", Never,
		"The API server's certificate is not signed by the CA that a kubelet or the secrets bundle trusts.")
	TrustdUnreachable = define("trustd-unreachable", Never, "A worker runs, but has no certificate for its Talos API.")
	LeftCordoned      = define("left-cordoned", Never, "A Node is cordoned, and no unfinished talward operation explains it.")
	NotChecked        = define("not-checked", Never, "Some data could not be read, so the diagnosis may be incomplete.")
)
