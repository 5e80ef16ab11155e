package facts

// Install is the state of an install through UnattendedInstallConfig, which came with Talos 1.14.
// The machine stays up through a failure, and Talos tries again.
type Install struct {
	// Error is why the last attempt failed or none can begin. It is empty during an attempt.
	Error string
	// Failed tells the first of those from the second.
	Failed bool
}
