package finding

// Labels and taints.
var (
	LabelRefused  = define("label-refused", ForGood, "Nothing would apply a label of the cluster file, or something else would overwrite it.")
	TaintRefused  = define("taint-refused", ForGood, "A taint uses a key reserved by Kubernetes, Cluster API or Karpenter.")
	TaintEvicts   = define("taint-evicts", ForOneRun, "A new NoExecute taint would evict pods immediately, ignoring PodDisruptionBudgets.")
	GPUToleration = define("gpu-toleration", Advice, "The GPU Operator or HAMi does not tolerate a taint of a GPU pool.")
)
