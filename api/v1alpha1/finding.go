package v1alpha1

// Finding is what the command line would print: what is wrong, and what to do.
type Finding struct {
	// Code is one of talward's finding codes.
	Code string `json:"code"`
	// Severity is error, warning or note.
	Severity string `json:"severity"`
	// Node is the node that the finding is about, if it is about one.
	// +optional
	Node string `json:"node,omitempty"`
	// Nodes lists the nodes when it is about several. Node is then the first.
	// +optional
	Nodes []string `json:"nodes,omitempty"`
	// MoreNodes counts those that Nodes has no room for.
	// +optional
	MoreNodes int32 `json:"moreNodes,omitempty"`
	// Message says what is wrong, with the numbers.
	Message string `json:"message"`
	// Fix is a patch or a command that works as printed.
	// +optional
	Fix string `json:"fix,omitempty"`
}
