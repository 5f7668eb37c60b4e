package autoexpand

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The chart's additionalDaemonSets add their name to this label's value, and a selector cannot match a prefix.
const appLabel, nodePluginApp = "app", "ebs-csi-node"

// pvc is the zero value for a PVC that is left alone whatever its policy.
type pvc struct {
	namespace, name, resourceVersion string
	uid                              types.UID
	class, attributesClass           string
	choice                           volumepolicy.Choice
	requestBytes                     int64
	size, requested                  cloud.GiB
	status                           volumepolicy.Status
}

func (p *pvc) String() string { return p.namespace + "/" + p.name }

func pvcOf(p *corev1.PersistentVolumeClaim, driver string) pvc {
	provisioners := []string{"", driver, kube.InTreeProvisioner}
	if p.Status.Phase != corev1.ClaimBound || p.DeletionTimestamp != nil || p.Status.Capacity.Storage().IsZero() ||
		ptr.Deref(p.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock || volumepolicy.OtherAutoscaler(p.Annotations) != "" ||
		!slices.Contains(provisioners, p.Annotations[storagehelpers.AnnStorageProvisioner]) {
		return pvc{}
	}
	request := p.Spec.Resources.Requests.Storage()
	return pvc{
		namespace: p.Namespace, name: p.Name, resourceVersion: p.ResourceVersion, uid: p.UID,
		class: storagehelpers.GetPersistentVolumeClaimClass(p), attributesClass: ptr.Deref(p.Status.CurrentVolumeAttributesClassName, ""),
		choice: volumepolicy.ChoiceOf(p.Annotations), status: volumepolicy.StatusOf(p.Annotations, p.Spec.VolumeName),
		requestBytes: request.Value(), size: volumepolicy.RoundUp(*p.Status.Capacity.Storage()), requested: volumepolicy.RoundUp(*request),
	}
}

type storageClass struct {
	name            string
	choice          volumepolicy.Choice
	allowsExpansion bool
}

// attachment is the zero value unless a volume of this driver is attached.
type attachment struct{ volume, node string }

// nodePlugin has no url unless it serves usage.
type nodePlugin struct{ node, url string }

func nodePluginOf(pod *corev1.Pod) nodePlugin {
	if !strings.HasPrefix(pod.Labels[appLabel]+"-", nodePluginApp+"-") {
		return nodePlugin{}
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == usage.PortName && pod.Status.PodIP != "" && pod.Status.Phase == corev1.PodRunning {
				return nodePlugin{pod.Spec.NodeName, "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))) + usage.Path}
			}
		}
	}
	return nodePlugin{}
}

// policy is a VolumePolicy that has autoExpand.
type policy struct {
	volumepolicy.AutoExpand

	maxSize limit
}

func policyOf(p *v1alpha1.VolumePolicy) *policy {
	if p.Spec.AutoExpand == nil {
		return nil
	}
	parsed := volumepolicy.ParseAutoExpand(p.Spec.AutoExpand)
	return &policy{parsed, limit{parsed.MaxSize, volumepolicy.MaxSizeReached, fmt.Sprintf("the maxSize of VolumePolicy %s is %dGi", p.Name, parsed.MaxSize)}}
}

// cluster is the state of Kubernetes at the start of a pass.
type cluster struct {
	pvcs     []*pvc
	policies []v1alpha1.VolumePolicy
	classes  map[string]*storageClass
	// quotas are by namespace, nodes by PV, and urls by node.
	quotas map[string][]*quota
	nodes  map[string][]string
	urls   map[string]string
}

type informers struct {
	pvcs                *informer.View[pvc]
	classes             *informer.Informer[storageClass]
	attachments         *informer.Informer[attachment]
	nodePlugins         *informer.Informer[nodePlugin]
	quotas, limitRanges *informer.Informer[quota]
}

func newInformers(api kubernetes.Interface, pvcs *informer.View[pvc], driver, namespace string) *informers {
	core, storage := api.CoreV1(), api.StorageV1()
	return &informers{
		pvcs: pvcs,
		classes: informer.New(storage.StorageClasses(), "", &storagev1.StorageClass{}, func(c *storagev1.StorageClass) storageClass {
			return storageClass{c.Name, volumepolicy.ChoiceOf(c.Annotations), ptr.Deref(c.AllowVolumeExpansion, false)}
		}),
		attachments: informer.New(storage.VolumeAttachments(), "", &storagev1.VolumeAttachment{}, func(a *storagev1.VolumeAttachment) attachment {
			if a.Spec.Attacher != driver || !a.Status.Attached || a.DeletionTimestamp != nil {
				return attachment{}
			}
			return attachment{ptr.Deref(a.Spec.Source.PersistentVolumeName, ""), a.Spec.NodeName}
		}),
		nodePlugins: informer.New(core.Pods(namespace), appLabel, &corev1.Pod{}, nodePluginOf),
		quotas:      informer.New(core.ResourceQuotas(""), "", &corev1.ResourceQuota{}, quotaOf),
		limitRanges: informer.New(core.LimitRanges(""), "", &corev1.LimitRange{}, limitRangeOf),
	}
}

func (i *informers) start(ctx context.Context) bool {
	return informer.Start(ctx, i.pvcs, i.classes, i.attachments, i.nodePlugins, i.quotas, i.limitRanges)
}

func (i *informers) cluster(policies []v1alpha1.VolumePolicy) *cluster {
	c := &cluster{
		pvcs: slices.Collect(i.pvcs.All()), policies: policies, classes: map[string]*storageClass{},
		quotas: map[string][]*quota{}, nodes: map[string][]string{}, urls: map[string]string{},
	}
	for class := range i.classes.All() {
		c.classes[class.name] = class
	}
	for _, q := range slices.AppendSeq(slices.Collect(i.quotas.All()), i.limitRanges.All()) {
		c.quotas[q.namespace] = append(c.quotas[q.namespace], q)
	}
	for a := range i.attachments.All() {
		c.nodes[a.volume] = append(c.nodes[a.volume], a.node)
	}
	for plugin := range i.nodePlugins.All() {
		c.urls[plugin.node] = plugin.url
	}
	return c
}
