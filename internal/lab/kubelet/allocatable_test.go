package kubelet

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

func TestAllocatable(t *testing.T) {
	type config = kubeletconfig.KubeletConfiguration
	reserved := map[string]string{"cpu": "100m", "memory": "1Gi", "pid": "100"}
	for name, c := range map[string]struct {
		config config
		want   string
	}{
		"eviction's defaults and huge pages": {config{}, "4000m 7068Mi 90G"},
		"both reservations":                  {config{SystemReserved: reserved, KubeReserved: reserved}, "3800m 5020Mi 90G"},
		"a set of CPUs":                      {config{SystemReserved: reserved, ReservedSystemCPUs: "0-1"}, "2000m 6044Mi 90G"},
		"one threshold":                      {config{EvictionHard: map[string]string{"memory.available": "25%"}}, "4000m 5120Mi 100G"},
		"more than there is":                 {config{SystemReserved: map[string]string{"cpu": "5"}}, "0m 7068Mi 90G"},
	} {
		left := (&Kubelet{Config: c.config, Capacity: corev1.ResourceList{
			"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"),
			"ephemeral-storage": resource.MustParse("100G"), "hugepages-2Mi": resource.MustParse("1Gi"),
		}}).allocatable()
		got := fmt.Sprintf("%dm %dMi %dG", left.Cpu().MilliValue(), left.Memory().Value()>>20, left.StorageEphemeral().ScaledValue(resource.Giga))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
