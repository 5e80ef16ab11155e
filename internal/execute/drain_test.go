package execute

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
)

func TestADrainWaitsForVolumesToDetach(t *testing.T) {
	for name, test := range map[string]struct {
		detachesAfter time.Duration
		daemonUsesIt  bool
		loss          gate.Loss
		want          finding.Code
		waits, warns  bool
	}{
		"it detaches":            {detachesAfter: 30 * time.Second, waits: true},
		"it does not":            {detachesAfter: time.Hour, want: finding.DrainBlocked, waits: true},
		"it does not, in a wipe": {detachesAfter: time.Hour, loss: gate.Loss{Leaves: true}, waits: true, warns: true},
		"a pod that stays":       {detachesAfter: time.Hour, daemonUsesIt: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, ctx := newBench(t)
				b.o.node.Loss = test.loss
				must(t, b.Tracker().Add(&corev1.PersistentVolume{
					ObjectMeta: metav1.ObjectMeta{Name: "pv"},
					Spec:       corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "db", Name: "pg"}},
				}))
				must(t, b.Tracker().Add(&storagev1.VolumeAttachment{
					ObjectMeta: metav1.ObjectMeta{Name: "va"},
					Spec:       storagev1.VolumeAttachmentSpec{NodeName: "w1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
				}))
				if test.daemonUsesIt {
					agent := metav1.ObjectMeta{Namespace: "db", Name: "agent"}
					must(t, b.Tracker().Add(&corev1.Pod{ObjectMeta: agent, Spec: corev1.PodSpec{Volumes: []corev1.Volume{
						{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "pg"}}},
					}}}))
				}
				defer time.AfterFunc(test.detachesAfter, func() {
					_ = b.StorageV1().VolumeAttachments().Delete(ctx, "va", metav1.DeleteOptions{})
				}).Stop()
				start := time.Now()
				got := b.refusal(b.o.awaitDetach(ctx))
				if got != test.want || time.Since(start) >= 30*time.Second != test.waits || b.o.findings.Has(finding.DrainBlocked) != test.warns {
					t.Errorf("got %q and %v after %s", got, b.o.findings, time.Since(start))
				}
			})
		})
	}
}

func TestADrainEvictsNothingWhileAPodHasNoController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := newBench(t)
		b.addPod()
		// The fake has no way to evict, so an attempt would crash the test.
		if got := b.refusal(b.o.drain(ctx)); got != finding.UnmanagedPods {
			t.Errorf("got %q", got)
		}
	})
}
