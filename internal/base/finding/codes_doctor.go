package finding

// What doctor finds.
var (
	DiskPressure        = define("disk-pressure", Never, "`/var` or another volume is full or filling, or the kubelet reports disk pressure.")
	MemoryPressure      = define("memory-pressure", Never, "A node is short of memory.")
	PIDPressure         = define("pid-pressure", Never, "A node is short of process ids.")
	ServiceFailing      = define("service-failing", Never, "A Talos service or a control-plane pod is not running, or not healthy.")
	VolumeNotReady      = define("volume-not-ready", Never, "Talos cannot find, make or open a volume.")
	TalosDiagnostic     = define("talos-diagnostic", Never, "Talos has raised one of its own warnings.")
	EtcdNoQuorum        = define("etcd-no-quorum", Never, "Too few etcd members work, so Kubernetes is down.")
	EtcdAlarm           = define("etcd-alarm", Never, "etcd refuses writes: its database is past its quota, or a member is corrupt.")
	EtcdLearner         = define("etcd-learner", Never, "An etcd member has not become a voter.")
	EtcdNotMember       = define("etcd-not-member", Never, "A control plane was removed from etcd, or has not joined it.")
	EtcdMemberDown      = define("etcd-member-down", Never, "A control plane answers, but its etcd member does not work.")
	CertificateExpiry   = define("certificate-expiry", Never, "A CA or a node's certificate is near its end, or past it.")
	ClockWrong          = define("clock-wrong", Never, "The clock of a node or of the workstation is off or not in sync, or an upgrade may keep it from syncing.")
	EndpointUnreachable = define("endpoint-unreachable", Never, "A kubelet or the workstation cannot reach Kubernetes at the cluster's endpoint.")
	TokenRejected       = define("token-rejected", Never, "Kubernetes does not accept a node's bootstrap token.")
	WrongCA             = define("wrong-ca", Never, "The API server's certificate is from another CA than the one that a kubelet or the secrets have.")
	TrustdUnreachable   = define("trustd-unreachable", Never, "A worker runs, but has no certificate for its Talos API.")
	LeftCordoned        = define("left-cordoned", Never, "A Node is cordoned, and no open operation accounts for it.")
	NotChecked          = define("not-checked", Never, "Some facts could not be read, so the diagnosis may lack something.")
)
