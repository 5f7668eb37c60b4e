package doctor

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnUnattachedVolumeIsWasteUnlessSomethingWillUseIt(t *testing.T) {
	const waste = "note data UnattachedVolumes"
	idle := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.pod.Spec.Volumes, w.va.Spec.Attacher, w.volume.Attachments = nil, "none", nil
			w.pvc.CreationTimestamp, w.pv.CreationTimestamp = ago(2*time.Hour), ago(2*time.Hour)
			change(w)
		}
	}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volumeFor("data")}}}
	deployment := idle(func(w *world) {
		w.more = append(w.more, &appsv1.Deployment{ObjectMeta: inShop("web"), Spec: appsv1.DeploymentSpec{Template: template}})
	})
	secondReplicaOf := func(replicas int32) func(*world) {
		return idle(func(w *world) {
			w.pvc.Name, w.pv.Spec.ClaimRef.Name = "data-pg-1", "data-pg-1"
			w.more = append(w.more, &appsv1.StatefulSet{ObjectMeta: inShop("pg"), Spec: appsv1.StatefulSetSpec{
				Replicas: &replicas, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: inShop("data")}},
			}})
		})
	}
	// The PVC is named, since the fake API server would list every Deployment as the controller's.
	expectFindings(t, []situation{{"of a Deployment", deployment, "", nil}}, "pvc/data")
	expectFindings(t, []situation{
		{"idle", idle(func(*world) {}), waste, []string{"bills for the 1Gi", "`kubectl delete pvc data -n shop`"}},
		{"in use", func(w *world) { w.pvc.CreationTimestamp, w.pv.CreationTimestamp = ago(2*time.Hour), ago(2*time.Hour) }, "", nil},
		{"new", idle(func(w *world) { w.pvc.CreationTimestamp = ago(time.Minute) }), "", nil},
		{"an operator's", idle(func(w *world) { w.pvc.OwnerReferences = []metav1.OwnerReference{{Kind: "Cluster"}} }), "", nil},
		{"of a replica", secondReplicaOf(2), "", nil},
		{"left by a scale-down", secondReplicaOf(1), "note data-pg-1 UnattachedVolumes", nil},
		{"of a CronJob", idle(func(w *world) {
			job := &batchv1.CronJob{ObjectMeta: inShop("nightly")}
			job.Spec.JobTemplate.Spec.Template = template
			w.more = append(w.more, job)
		}), "", nil},
		{"just after a pod's deletion", idle(func(w *world) {
			w.more = append(w.more, &corev1.Event{
				ObjectMeta: inShop("e"), InvolvedObject: corev1.ObjectReference{Namespace: "shop", Name: "gone"}, Reason: "Killing", LastTimestamp: ago(time.Minute),
			})
		}), "", nil},
		{"where workloads may not be listed", idle(func(w *world) { w.forbidden = []string{"cronjobs"} }), "", nil},
	})
}

func TestAReleasedVolumeIsWasteUnlessAnotherPVHasIt(t *testing.T) {
	released := func(w *world) *corev1.PersistentVolume {
		pv := w.earlier(corev1.PersistentVolumeReclaimRetain)
		pv.Spec.ClaimRef.Name, pv.Spec.Capacity = "gone", size("50Gi")
		pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": driver}
		return pv
	}
	expectFindings(t, []situation{
		{"provisioned", func(w *world) { released(w) }, "note old ReleasedVolumes", []string{"bills for the 50Gi", "only copy", "kubectl patch pv old"}},
		{"static", func(w *world) { released(w).Annotations = nil }, "note old ReleasedVolumes", []string{"and then its volume in EC2"}},
		{"of another namespace", func(w *world) { released(w).Spec.ClaimRef.Namespace = "bank" }, "", nil},
		{"with the name of a new PVC", func(w *world) { released(w).Spec.ClaimRef.Name = "data" }, "warning data EarlierVolume", nil},
		{"imported again", func(w *world) { released(w).Spec.CSI.VolumeHandle = "us-west-2/vol-1" }, "", nil},
		{"imported again, as people type", func(w *world) { released(w); w.pv.Spec.CSI.VolumeHandle = "VOL-0 " }, "", nil},
		{"imported again for a PVC of the same name", func(w *world) { w.earlier(corev1.PersistentVolumeReclaimRetain).Spec.CSI.VolumeHandle = "vol-1" }, "", nil},
	})
}

func TestGP2IsGivenTheGP3ThatMatchesIt(t *testing.T) {
	const waste = "note data GP2Volumes"
	gp2 := func(gib int32) func(*world) {
		return func(w *world) { w.volume.Type, w.volume.SizeGiB, w.volume.IOPS = "gp2", gib, min(3*gib, 16000) }
	}
	expectFindings(t, []situation{
		{"gp3", func(w *world) { w.volume.Type = "gp3" }, "", nil},
		{"small", gp2(170), waste, []string{"data (3000 IOPS, 128 MiB/s)", "VolumeAttributesClass"}},
		{"large", gp2(2000), waste, []string{"(6000 IOPS, 250 MiB/s)"}},
		{"largest", gp2(16384), waste, []string{"(16000 IOPS, 250 MiB/s)"}},
		{"in-tree", func(w *world) {
			gp2(171)(w)
			w.backend.Region, w.pv.Annotations = "us-west-2", map[string]string{migratedAnnotation: driver}
			w.pv.Spec.CSI, w.pv.Spec.AWSElasticBlockStore = nil, &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://us-west-2a/vol-1"}
		}, waste, []string{"`aws ec2 modify-volume --region us-west-2 --volume-id vol-1 --volume-type gp3 --iops 3000 --throughput 250`"}},
	})
}
