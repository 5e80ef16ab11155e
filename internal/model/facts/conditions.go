package facts

// Conditions holds what each of the file's gates.conditions matched, in their order.
type Conditions []Matched

// Matched is the objects that one condition is about.
type Matched struct {
	// Problem says why they are unknown.
	Problem string
	Objects []Object
}

// Object is a Kubernetes object of any kind.
type Object struct {
	// Name is namespace/name, or the name alone for a kind without namespaces.
	Name string
	// Fields is the whole object, a Secret's data included.
	Fields map[string]any
}
