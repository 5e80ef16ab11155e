package facts

// TLSFault is why a server that answers cannot be taken for the cluster's API server.
type TLSFault string

// The faults. Each has another cure, so they are kept apart.
const (
	// OtherCA is a certificate that the cluster's CA has not signed.
	OtherCA TLSFault = "other CA"
	// OtherName is one that it has, but not for the endpoint's name.
	OtherName TLSFault = "other name"
	// OutOfDate is one that it has, but that has ended or not begun by this machine's clock.
	OutOfDate TLSFault = "out of date"
	// NotTLS is a server that speaks another protocol.
	NotTLS TLSFault = "not TLS"
	// ClientRefused is a server that does not accept talward's certificate.
	ClientRefused TLSFault = "client refused"
)

// Endpoint is what a kubelet or kubectl finds at the cluster's endpoint. It is zero for a ready API server.
type Endpoint struct {
	Problem string
	// Fault is empty if nothing answers, or what does is only not ready.
	Fault TLSFault
}
