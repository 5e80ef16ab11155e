package spec

// Hetzner is a Karpenter pool on Hetzner Cloud.
type Hetzner struct {
	Block
	Locations      []Text    `yaml:"locations" doc:"Where servers may be ordered, such as fsn1."`
	NetworkID      Int       `yaml:"networkID" doc:"The private network's id."`
	ImageSelector  Map[Text] `yaml:"imageSelector" doc:"Labels that select the snapshot, one for each architecture."`
	Architectures  []Text    `yaml:"architectures" enum:"amd64,arm64" doc:"The CPU architectures to use. Default: amd64."`
	ServerTypes    []Text    `yaml:"serverTypes" doc:"The server types to choose from, such as cpx32. Default: all."`
	ServerFamilies []Text    `yaml:"serverFamilies" doc:"The families to choose from, such as ccx, in place of serverTypes."`
	Limits         Map[Text] `yaml:"limits" doc:"Limits on the pool's total resources, such as cpu, memory or nodes."`
	Weight         Int       `yaml:"weight" doc:"From 1 to 100. Of the pools that suit a pod, Karpenter tries the heaviest first."`
	FirewallIDs    []Int     `yaml:"firewallIDs" doc:"Firewalls for the public interface."`
	SSHKeyIDs      []Int     `yaml:"sshKeyIDs" doc:"Unused by Talos, but without one Hetzner mails each server's root password."`
	PublicIPv4     Bool      `yaml:"publicIPv4" doc:"Whether servers get a public IPv4 address, which is charged for. Default: true."`
	PublicIPv6     Bool      `yaml:"publicIPv6" doc:"Whether servers get a public IPv6 network. Default: true."`

	Placement Text `yaml:"placement" enum:"spread,none" doc:"spread (the default) puts servers on different hosts, in groups of ten."`

	ServerLabels  Map[Text]      `yaml:"serverLabels" doc:"Hetzner's labels for the servers. They do not reach the Nodes."`
	StartupTaints []Taint        `yaml:"startupTaints" doc:"Taints that an agent on the node lifts, and that pods need not tolerate."`
	Disruption    Disruption     `yaml:"disruption" doc:"When Karpenter deletes or replaces servers."`
	Patches       HetznerPatches `yaml:"patches" doc:"Changes to the generated objects, by kind."`
}

// Disruption says when Karpenter gives servers back.
type Disruption struct {
	Block
	Consolidate Text `yaml:"consolidate" enum:"WhenEmpty,WhenEmptyOrUnderutilized" doc:"When to delete. Default: WhenEmptyOrUnderutilized."`

	ConsolidateAfter Text `yaml:"consolidateAfter" doc:"Time since a pod last came or went, or Never. Default: 30m, as Hetzner bills hourly."`
	ExpireAfter      Text `yaml:"expireAfter" doc:"The age at which a server is replaced, whatever maxUnavailable says. Default: Never."`

	TerminationGracePeriod Text `yaml:"terminationGracePeriod" doc:"Drain time before PodDisruptionBudgets are ignored. Default: no limit."`
}

// HetznerPatches are merged into the objects of a Hetzner pool.
type HetznerPatches struct {
	Block
	NodePool        Raw `yaml:"NodePool" doc:"Merged into the NodePool."`
	HCloudNodeClass Raw `yaml:"HCloudNodeClass" doc:"Merged into the HCloudNodeClass."`
}
