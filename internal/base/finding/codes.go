package finding

import "slices"

// Code is the stable name of a kind of finding.
type Code string

// Kind describes a code for the manual and for --accept.
type Kind struct {
	Code    Code
	Consent Consent
	Summary string
}

var kinds []Kind

func define(code Code, consent Consent, summary string) Code {
	kinds = append(kinds, Kind{Code: code, Consent: consent, Summary: summary})
	return code
}

// Kinds lists every code.
func Kinds() []Kind { return slices.Clone(kinds) }

// Kind looks the code up.
func (c Code) Kind() (Kind, bool) {
	if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Code == c }); i >= 0 {
		return kinds[i], true
	}
	return Kind{}, false
}

// Acceptable reports whether --accept can overrule the code.
func (c Code) Acceptable() bool {
	kind, _ := c.Kind()
	return kind.Consent == ForOneRun || kind.Consent == ForGood
}

// Reading files.
var (
	FileUnreadable = define("file-unreadable", Never, "A file is missing, is not text, or cannot be decrypted.")
	FileTooLarge   = define("file-too-large", Never, "A file exceeds the limit on size, nesting or alias expansion.")
	FileExists     = define("file-exists", Never, "The command would overwrite a file.")
	Syntax         = define("syntax", Never, "A file is not valid YAML.")
	UnknownKey     = define("unknown-key", Never, "A key is not part of the format.")
	Duplicate      = define("duplicate", Never, "A key, node name, address or machine is given twice.")
	MissingValue   = define("missing-value", Never, "A required value is absent.")
	InvalidValue   = define("invalid-value", Never, "A value has the wrong form.")
	SecretsMissing = define("secrets-missing", Never, "The secrets bundle is missing. talward never generates one implicitly.")
	SecretsInvalid = define("secrets-invalid", Never, "The secrets bundle is incomplete or damaged.")
	NotImported    = define("not-imported", Never, "An import could not preserve something exactly.")
)

// Rendering.
var (
	TemplateFailed     = define("template-failed", Never, "A `.tpl` patch does not parse or run.")
	PatchInvalid       = define("patch-invalid", Never, "Talos cannot decode a patch, or it does not fit the config.")
	UnknownKind        = define("unknown-kind", Advice, "A document or field is unknown to talward and passes through unchecked.")
	NeedsNewerTalos    = define("needs-newer-talos", Never, "A document, field or contract is newer than the node's Talos.")
	ReplacedField      = define("replaced-field", Never, "The config has both a v1alpha1 field and the document that replaces it.")
	ConfigInvalid      = define("config-invalid", Never, "Talos's validator rejects the rendered config.")
	ConfigWarning      = define("config-warning", Advice, "Talos's validator warns about the rendered config.")
	KubernetesRange    = define("kubernetes-unsupported", Never, "The node's Talos does not accept this Kubernetes version.")
	TalosVersionUnseen = define("talos-version-unknown", Advice, "The Talos version is newer or older than talward knows.")
	RoleMismatch       = define("role-mismatch", Never, "A patch gives a node a different role from its pool's.")
	InitType           = define("init-type", ForOneRun, "`machine.type: init` starts a new etcd cluster whenever its data is empty.")
	EvenControlPlanes  = define("even-control-planes", Advice, "An even number of etcd members tolerates no more failures than one fewer.")
)

// Hazards: what Talos accepts, and what then hurts.
var (
	WorkerTaint        = define("worker-taint", ForGood, "Kubernetes forbids a worker to taint itself, which also blocks its labels.")
	WorkerLabel        = define("worker-label", ForGood, "Kubernetes forbids a worker this label, which also blocks its other labels.")
	KubeletInvalid     = define("kubelet-invalid", ForGood, "Talos or the kubelet cannot use a kubelet setting or flag.")
	KubeletFlagWins    = define("kubelet-flag-wins", Advice, "A kubelet flag overrides the kubelet's config.")
	ReservationDropped = define("reservation-dropped", Advice, "`systemReserved` replaces all of Talos's default reservations.")
	HugePages          = define("huge-pages", ForGood, "Huge pages are configured twice, or the machine or its kernel cannot provide them.")
	Shadowed           = define("shadowed", Advice, "Another setting silently overrides this one, or Talos ignores it.")
	DHCPEnded          = define("dhcp-ended", ForGood,
		"Configuring a link disables default DHCP, leaving the node without an address or route.")
	AddressLost    = define("address-lost", ForGood, "The config does not give the node its address from the cluster file.")
	AddressTwice   = define("address-twice", ForGood, "Two nodes would have the same address.")
	MACCase        = define("mac-case", ForGood, "A link is selected by an upper-case MAC, which Talos never matches.")
	VersionSkew    = define("version-skew", ForGood, "A kubelet is newer than the API server, or too far behind it.")
	SubnetUnusable = define("subnet-unusable", ForGood,
		"A pod or service subnet has the wrong form, size or family, or `validSubnets` or `advertisedSubnets` matches no node address.")
	EmptyBond      = define("empty-bond", ForGood, "A bond has no members.")
	SubnetOverlap  = define("subnet-overlap", ForGood, "The pod or service subnet overlaps the nodes, or the other subnet.")
	NodesDisagree  = define("nodes-disagree", Advice, "A setting that must match on every node differs.")
	FirewallBlocks = define("firewall-blocks", ForGood,
		"The ingress firewall closes a port that the cluster needs, or drops the replies to the node's own connections.")
	FileBreaksBoot = define("file-breaks-boot", ForGood, "An entry of `machine.files` fails when the node boots.")
	FileMode       = define("file-mode", Advice, "A file mode looks decimal where octal was meant.")
	VolumeNoRoom   = define("volume-no-room", Advice, "A volume needs space on the system disk, which EPHEMERAL fills.")
	InstallerImage = define("installer-image", ForGood, "The installer image does not exist, or does not match `talos.version`.")
	ListedTwice    = define("listed-twice", ForGood,
		"Kubernetes rejects a duplicate list entry. Cluster, pool and node lists are concatenated.")
	ControlPlaneBroken = define("control-plane-broken", ForGood, "A setting keeps a control-plane component from starting.")
	CompanionMissing   = define("companion-missing", ForGood,
		"A Talos 1.14 document lacks a default of the v1alpha1 section that it replaces.")
	SelectorUnusable = define("selector-unusable", ForGood,
		"A CEL selector passes Talos's validation, and cannot match where Talos evaluates it.")
	WrongLink   = define("wrong-link", ForGood, "An address, DHCP, a route or a VLAN is on a link that cannot carry it.")
	TalosDefect = define("talos-defect", ForGood, "The node's Talos release has a known bug with one of its settings.")
)

// Planning and gates.
var (
	NodeUnreachable  = define("node-unreachable", ForOneRun, "A node does not answer. Accepting skips it.")
	NodeForeign      = define("node-foreign", Never, "The machine belongs to a cluster with different secrets.")
	NodeNotInstalled = define("node-not-installed", Never, "The command needs an installed node, but the machine is in maintenance mode.")
	NodeUnhealthy    = define("node-unhealthy", Never, "A node is unhealthy, or did not recover after a step.")
	WrongMachine     = define("wrong-machine", Never, "The machine at an address is not the one that the file or the plan names.")
	IdentityChange   = define("identity-change", ForOneRun, "The change would replace the cluster's identity, a CA or an encryption key.")
	RoleChange       = define("role-change", Never, "The change would turn a worker into a control plane or the reverse.")
	NodeRenamed      = define("node-renamed", ForOneRun, "The change would, or may, rename a node that has joined.")
	InstallDisk      = define("install-disk", Never,
		"`install.disk` or `install.ephemeral` matches no disk, several, or the installation media.")
	DiskNotEmpty = define("disk-not-empty", ForOneRun,
		"The install disk, or a new volume's disk, holds data other than a Talos install. Accept it per node: `--accept disk-not-empty=NODE`.")
	ClusterExists = define("cluster-exists", Never,
		"etcd is not running, but there are signs of an existing cluster, so it is not bootstrapped.")
	BootstrapUnproven = define("bootstrap-unproven", ForOneRun, "An existing cluster cannot be ruled out, so etcd is not bootstrapped.")
	NoCluster         = define("no-cluster", ForOneRun, "A node would be installed with no working control plane to join.")
	EtcdQuorum        = define("etcd-quorum", ForOneRun, "etcd would lose quorum, or its health cannot be read.")
	LastAPIServer     = define("last-api-server", ForOneRun,
		"The node runs the only ready API server, in a cluster that should have several.")
	PoolDegraded = define("pool-degraded", ForGood,
		"Other nodes of the pool are already NotReady or cordoned, and count against its maxUnavailable.")
	SoleControlPlane      = define("sole-control-plane", Never, "Kubernetes is down while the only control plane reboots.")
	KubernetesUnreachable = define("kubernetes-unreachable", ForOneRun,
		"Kubernetes does not answer. Accepting skips the drain and the Ready check.")
	NoLease = define("no-lease", ForOneRun,
		"talward cannot acquire or renew its Lease, so another workstation may be changing the cluster.")
	Locked         = define("locked", Never, "Another talward run holds the lock, or this one has lost it.")
	ConfigChanged  = define("config-changed", Never, "The machine, its config, its cordon or its pods changed after the plan was made.")
	StagedConfig   = define("staged-config", ForOneRun, "The node has a staged config that its next boot would load.")
	UnconfirmedTry = define("unconfirmed-try", ForOneRun, "The node runs a config in try mode that is not saved.")
	OperationOpen  = define("operation-open", Never, "An operation on this node was interrupted, or is still running.")
	NoEffect       = define("no-effect", Never, "Talos stores the change but does not act on it now.")
	UpgradeNeeded  = define("upgrade-needed", Never,
		"The node runs, or will boot, a different Talos from the cluster file's, and this plan does not upgrade it.")
	KubernetesUpgrade = define("kubernetes-upgrade", ForOneRun,
		"Kubernetes would go back a minor version, skip one, or be upgraded without every control plane.")
)

// Carrying a plan out.
var (
	DrainBlocked = define("drain-blocked", ForGood,
		"The drain timed out: pods remain (check PodDisruptionBudgets), or volumes are still attached. Accepting reboots after the timeout.")
	UnmanagedPods = define("unmanaged-pods", ForGood, "A drain would evict pods that no controller will recreate.")
	NoCNI         = define("no-cni", Never, "A node is NotReady only because the cluster has no CNI yet.")
	TryRolledBack = define("try-rolled-back", Never, "A change left the node cut off or unhealthy, and Talos rolled it back.")
	JournalLocal  = define("journal-local", ForOneRun,
		"The journal cannot be saved in Kubernetes, so only this workstation can resume the run. This blocks wipes.")
	Interrupted = define("interrupted", Never, "The run was interrupted. Rerun the command to resume.")
	Failed      = define("failed", Never, "A step or a command failed.")
	Usage       = define("usage", Never, "The command line is wrong.")
)
