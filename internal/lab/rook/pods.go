package rook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const crashLoop = "CrashLoopBackOff"

// Crashes reports whether a pod is an OSD whose disk the host does not have.
func Crashes(pod *corev1.Pod, host Host) bool {
	namesLostDisk := func(env corev1.EnvVar) bool {
		return env.Name == uuidEnvVar && !host.has(env.Value)
	}
	return pod.Namespace == namespace && pod.Labels["app"] == osdApp && slices.ContainsFunc(pod.Spec.Containers[0].Env, namesLostDisk)
}

// runPods does what the programs in the pods would, as the lab's kubelets run none.
func (o *Operator) runPods(ctx context.Context, seen *objects) (err error) {
	hosts := o.machines.Running()
	for i := range seen.pods {
		pod := seen.pods[i].DeepCopy()
		host, on := hosts[pod.Spec.NodeName]
		if !on || pod.DeletionTimestamp != nil {
			continue
		}
		looping := pod.Status.Message == crashLoop
		switch crashes := Crashes(pod, host); {
		case crashes && !looping:
			crashLoops(pod)
		case !crashes && looping:
			// The change makes the kubelet try again.
			pod.Status.Message, pod.Status.InitContainerStatuses = "", nil
		case pod.Labels["app"] == purgeApp && isStarted(pod):
			done, purgeErr := o.runPurge(ctx, pod.Spec.Containers[0].Args)
			if err = errors.Join(err, purgeErr); !done {
				continue
			}
			pod.Status.Phase, pod.Status.Conditions = corev1.PodSucceeded, nil
			for i := range pod.Status.ContainerStatuses {
				status := &pod.Status.ContainerStatuses[i]
				status.Ready = false
				status.State = corev1.ContainerState{
					Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()},
				}
			}
		default:
			continue
		}
		_, updateErr := o.client.CoreV1().Pods(namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		err = errors.Join(err, unlessGone(updateErr))
	}
	return err
}

func crashLoops(pod *corev1.Pod) {
	waiting := func(name, reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{
			Name: name, Image: image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
		}}
	}
	status := &pod.Status
	status.Message, status.ContainerStatuses = crashLoop, waiting("osd", crashLoop)
	if status.Phase == corev1.PodPending {
		status.InitContainerStatuses, status.ContainerStatuses = waiting("activate", crashLoop), waiting("osd", "PodInitializing")
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", LastTransitionTime: metav1.Now()},
	}
}

// runPurge is the program of Rook's osd-purge Job. It skips an OSD that is up.
func (o *Operator) runPurge(ctx context.Context, args []string) (done bool, err error) {
	words := strings.Fields(strings.ReplaceAll(strings.Join(args, " "), "=", " "))
	flag := func(name string) string {
		if i := slices.Index(words, name); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return ""
	}
	done = true
	for id := range strings.SplitSeq(flag("--osd-ids"), ",") {
		gone, err := o.purge(ctx, id, flag("--force-osd-removal") == "true")
		if err != nil {
			return false, err
		}
		done = done && gone
	}
	return done, nil
}

// purge marks an OSD that is down out, and removes it. Without force that waits
// until its data is whole elsewhere, which takes as many other nodes as copies.
func (o *Operator) purge(ctx context.Context, id string, force bool) (done bool, err error) {
	remove := false
	o.change(func(c *ceph) {
		d := c.osd(id)
		if done = d == nil || d.up; done || !c.quorum {
			return
		}
		if !d.out {
			d.out, c.clean, c.disturbed = true, false, time.Now()
		}
		remove = force || c.clean
	})
	if !remove {
		return done, nil
	}
	if err := o.deleteDeployment(ctx, osdApp+"-"+id); err != nil {
		return false, err
	}
	o.change(func(c *ceph) { c.osds = slices.DeleteFunc(c.osds, func(d osd) bool { return d.id == id }) })
	return true, nil
}

// Purge removes by force every OSD of a node that is down.
func (o *Operator) Purge(ctx context.Context, node string) error {
	// The machine may have gone since Ceph last looked.
	hosts := o.machines.Running()
	o.change(func(c *ceph) { c.sense(hosts, time.Now()) })
	c := o.state()
	down := slices.DeleteFunc(c.osds, func(d osd) bool { return d.node != node || d.up })
	if len(down) == 0 {
		return errors.New("no OSD of the node is down")
	}
	for _, d := range down {
		if done, err := o.purge(ctx, d.id, true); err != nil {
			return err
		} else if !done {
			_, lost := c.monsByQuorum()
			return fmt.Errorf("osd.%s cannot be purged while the mons have no quorum; bring back the node of mon %s",
				d.id, strings.Join(lost, " or "))
		}
	}
	return nil
}
