package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// It causes its faults side by side, and they reach beyond its namespace, so no other test runs with it.
// The tests of offline expansion, dead nodes and the node lifecycle check their own findings.
func TestDoctorReportsEachProblemUntilItIsFixed(t *testing.T) {
	need(t, suite.simulator != "", "-simulator")
	s := begin(t)
	first, second := s.neighbours()
	a := s.node(first).Labels[corev1.LabelTopologyZone]
	var others []string
	for _, zone := range s.zones(3) {
		if zone != a {
			others = append(others, zone)
		}
	}
	b, c := others[0], others[1]

	inA, inB, inC := s.createClass("a", atOnce, a), s.createClass("b", atOnce, b), s.createClass("c", atOnce, c)
	for pvc, class := range map[string]string{"held": inA, "left": inA, "right": inB, "spent": inB, "lost": inB, "sick": inB, "crowded": inC} {
		s.createPVC(pvc, class)
	}
	s.start(newPod("holder", "held", s.onNode(first)))
	for _, pvc := range []string{"left", "right", "spent", "lost", "sick", "crowded"} {
		s.persistentVolume(pvc)
	}
	holder := s.awaitRunning("holder")
	for _, plugin := range s.driverPods(nodePlugin) {
		s.instanceOf(plugin.Spec.NodeName) // An earlier test may just have restarted it.
	}
	s.expectNoFindings("")

	t.Log("causing the faults")
	full := s.nodesByZone()[c][0]
	makeRoom := s.fill(full)
	s.afterwards(s.clearFaults)
	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "CreateVolume", "kind": "refuse", "code": "UnauthorizedOperation", "zone": %q}`, b))
	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "CreateVolume", "kind": "fail", "zone": %q}`, c))
	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "CreateVolume", "kind": "refuse", "code": "VolumeLimitExceeded", "zone": %q}`, a))
	s.createPVC("excess", inA)
	s.createPVC("denied", inB)
	s.createPVC("keyless", inC)
	s.start(newPod("rival", "held", s.onNode(second)))
	s.causeZoneFaults(b)
	s.reachModificationLimit("spent")
	testutil.NoError(s, s.deleteVolume(s.volumeID("lost")))
	s.control(http.MethodPut, "volumes/"+s.volumeID("sick")+"/status/stalled", "")
	s.start(newPod("crowded", "crowded", s.onNode(full)))

	for _, want := range [][4]string{
		{"pvc/denied", "fault", "PermissionDenied", "Allow ec2:CreateVolume"},
		{"pvc/keyless", "fault", "KMSKeyUnusable", "kms:CreateGrant"},
		{"pvc/excess", "fault", "QuotaSpent", "Service Quotas"},
		{"pod/rival", "fault", "AttachedElsewhere", "attached to node " + first + ", for pod holder"},
		{"pod/crowded", "fault", "NodeFull", full},
		{"pod/split", "fault", "VolumesInTwoZones", fmt.Sprintf("PVC left is in %s and PVC right is in %s", a, b)},
		{"pod/astray", "fault", "ImmediateBinding", "--to-zone " + b},
		{"pod/remote", "fault", "NoNodeInZone", farZone},
		{"pvc/unserved", "fault", "NoBackend", farZone[:len(farZone)-1]},
		{"pvc/spent", "fault", "AllowanceSpent", "24 hours"},
		{"pvc/lost", "fault", "VolumeMissing", s.volumeID("lost")},
		{"pvc/sick", "fault", "VolumeImpaired", s.volumeID("sick")},
		{"pvc/classless", "fault", "NoClass", "misspelt"},
		{"pod/claimless", "fault", "NoClaim", "misspelt"},
		{"", "warning", "ImmediateBinding", c},
		{"--driver-name=absent.example.com", "fault", "NotInstalled", "--driver-name"},
	} {
		s.awaitFinding(want[0], want[1], want[2], want[3])
	}
	text, _ := s.plugin("doctor") // The exit status has been checked.
	if t.Log("\n" + text); !strings.Contains(text, "FAULT  pvc "+s.namespace+"/denied  (PermissionDenied)") {
		t.Error("the text does not name the denied PVC")
	}

	t.Log("fixing them")
	s.clearFaults()
	makeRoom()
	s.deletePod(holder)
	s.control(http.MethodPut, "volumes/"+s.volumeID("sick")+"/status/ok", "")
	s.mustKubectl("delete", "--namespace="+s.namespace, "pod/split", "pod/astray", "pod/remote", "pod/claimless",
		"pvc/remote", "pvc/unserved", "pvc/spent", "pvc/lost", "pvc/classless",
		"storageclass/"+s.sharedName("far"), "storageclass/"+s.sharedName("far-at-once"), "storageclass/"+s.sharedName("anywhere"))
	s.persistentVolume("excess")
	s.persistentVolume("denied")
	s.persistentVolume("keyless")
	s.awaitRunning("rival")
	s.awaitRunning("crowded")
	s.expectNoFindings("")

	t.Log("causing other API errors in the same zones")
	s.expectOtherAPIErrorsNamed(a, inA, b, inB)

	t.Log("breaking the installation")
	s.control(http.MethodPost, "faults", `{"action": "DescribeVolumes", "kind": "refuse", "code": "AuthFailure"}`)
	s.awaitFinding("pvc/left", "fault", "BadCredentials", "AuthFailure")
	s.clearFaults()
	s.expectBackendMissed()
	s.expectControllerMissed()
}

// Its faults reach beyond its namespace too.
func TestDoctorExplainsWhatIsStuckWithNoErrorOnItsPVC(t *testing.T) {
	need(t, suite.simulator != "", "-simulator")
	s := begin(t)
	_, err := s.kubectl("", "get", "volumesnapshotclass", shippedClass)
	need(t, err == nil, "the component snapshots")
	zone := s.zones(1)[0]
	class := s.createClass("here", atOnce, zone)
	for _, pvc := range []string{"data", "slow", "doomed"} {
		s.createPVC(pvc, class)
	}
	s.stallVolume("AttachVolume", s.volumeID("slow"))
	s.start(newPod("slow", "slow", nil))

	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "DeleteVolume", "kind": "refuse", "code": "UnauthorizedOperation", "volume": %q}`, s.volumeID("doomed")))
	s.mustKubectl("delete", "--namespace="+s.namespace, "pvc/doomed")
	s.awaitFinding("", "warning", "PermissionDenied", "Allow ec2:DeleteVolume")

	s.goBackToEarlierVolume("data", class)

	s.control(http.MethodPost, "faults", `{"action": "CreateSnapshot", "kind": "break"}`)
	s.apply("snapshot/snapshot.yaml")
	s.apply("snapshot/restore.yaml", "us-west-2c", zone)
	s.awaitFinding("pvc/restored", "fault", "SnapshotUnusable", "is in EC2's error state")
	s.mustKubectl("delete", "--namespace="+s.namespace, "pod/restored", "pvc/restored", "volumesnapshot/backup")

	s.awaitFinding("pod/slow", "fault", "AttachStalled", "attaching to node")
	s.clearFaults()
	s.awaitRunning("slow")
	s.expectNoFindings("pod/slow")
}

// goBackToEarlierVolume recreates a PVC, which gets an empty volume, and then runs the command in the doctor's advice.
func (s *scenario) goBackToEarlierVolume(pvc, class string) {
	s.Helper()
	earlier := s.persistentVolume(pvc).Name
	setPolicy := func(policy string) {
		s.mustKubectl("patch", "pv", earlier, `--patch={"spec": {"persistentVolumeReclaimPolicy": "`+policy+`"}}`)
	}
	recreate := func() string {
		s.mustKubectl("delete", "--namespace="+s.namespace, "pvc/"+pvc)
		s.createPVC(pvc, class)
		return s.persistentVolume(pvc).Name
	}
	setPolicy("Retain")
	defer setPolicy("Delete")
	recreate()
	s.awaitFinding("pvc/"+pvc, "warning", "EarlierVolume", earlier)
	s.takeAdvice("pvc/"+pvc, "kubectl patch")
	if now := recreate(); now != earlier {
		s.Errorf("the PVC has %s, want %s", now, earlier)
	}
	s.expectNoFindings("pvc/" + pvc)
}

func TestDoctorNamesAnInterruptedMoveAndTheWaysOut(t *testing.T) {
	t.Parallel()
	m := beginMove(t)
	const subject, stepsToFence = "pvc/" + movedPVC, 3
	interrupt := func() {
		m.scale(0)
		m.pluginForSteps(stepsToFence, "move", movedPVC, "--to-zone", m.to)
		m.mustKubectl("scale", "--namespace="+m.namespace, "statefulset/app", "--replicas=1")
		m.awaitFinding("pod/"+movedPod, "note", "Moving", "The pod waits for the move")
		m.awaitFinding(subject, "fault", "Moving", m.old.Name)
		m.expectStatuses("Moving")
	}
	interrupt()
	m.takeAdvice(subject, "--rollback")
	m.expectDataIn(m.from)
	m.expectNoFindings(subject)

	interrupt()
	m.takeAdvice(subject, "--to-zone")
	m.expectMoved()
	m.expectStatuses("Bound", "Kept")
	m.awaitFinding(subject, "warning", "KeptVolumes", "1 old volume")
	m.takeAdvice(subject, "--drop-old")
	m.expectOnlyThePVCsVolume()
	m.expectNoFindings(subject)
}

// expectStatuses checks the rows that `volumes` has for the namespace.
func (s *scenario) expectStatuses(want ...string) {
	s.Helper()
	table := s.mustPlugin("volumes")
	var got []string
	for _, line := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		got = append(got, strings.Fields(line)[1])
	}
	if s.Log("\n" + table); !slices.Equal(got, want) {
		s.Errorf("the statuses are %v, want %v", got, want)
	}
}

// expectOtherAPIErrorsNamed needs the PVC left, and a class for each of two zones.
func (s *scenario) expectOtherAPIErrorsNamed(a, inA, b, inB string) {
	s.Helper()
	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "CreateVolume", "kind": "refuse", "code": "InsufficientVolumeCapacity", "zone": %q}`, a))
	s.control(http.MethodPost, "faults", fmt.Sprintf(`{"action": "CreateVolume", "kind": "refuse", "code": "OptInRequired", "zone": %q}`, b))
	s.createPVC("roomless", inA)
	s.createPVC("refused", inB)
	s.createPVC("unused", shippedClass)
	s.start(newPod("choosy", "left", map[string]string{ownerLabel: "no-node"}))

	s.awaitFinding("pvc/roomless", "fault", "ZoneRefused", "other zones")
	s.awaitFinding("pvc/refused", "fault", "OperationFailed", "OptInRequired")
	s.awaitFinding("pvc/unused", "note", "Waiting", "Start a pod")
	s.awaitFinding("pod/choosy", "fault", "Unschedulable", "nodeSelector")

	s.clearFaults()
	s.mustKubectl("delete", "--namespace="+s.namespace, "pod/choosy", "pvc/unused")
	s.persistentVolume("roomless")
	s.persistentVolume("refused")
	s.expectNoFindings("")
}

// expectBackendMissed reads the text, since the doctor must then skip the health of each volume.
func (s *scenario) expectBackendMissed() {
	s.Helper()
	s.control(http.MethodPost, "faults", `{"action": "*", "kind": "refuse", "code": "Unavailable"}`)
	text, err := s.plugin("doctor")
	s.clearFaults()
	if s.Log("\n" + text); err == nil || !strings.Contains(text, "(BackendDown)") {
		s.Errorf("with EC2 down, the doctor exits with %v and does not name the backend", err)
	}
}

// expectControllerMissed scales the controller to zero, after which the doctor cannot ask EC2 either.
func (s *scenario) expectControllerMissed() {
	s.Helper()
	deployment := "deployment/" + string(controller)
	replicas := s.field(deployment, "{.spec.replicas}")
	testutil.NoError(s, s.captureLogs(s.ctx()))
	s.afterwards(func() {
		s.patch(deployment, `{"spec": {"replicas": `+replicas+`}}`)
		s.awaitDriver()
	})
	s.patch(deployment, `{"spec": {"replicas": 0}}`)
	if text, err := s.plugin("doctor"); err == nil || !strings.Contains(text, "(ControllerDown)") {
		s.Errorf("with no controller, the doctor exits with %v and says:\n%s", err, text)
	}
}

const (
	atOnce = storagev1.VolumeBindingImmediate
	// farZone is in a region where the cluster has neither a node nor a backend.
	farZone = "eu-west-1a"
)

// createClass makes an encrypting class for the given zones, or for all, and returns its name.
func (s *scenario) createClass(name string, mode storagev1.VolumeBindingMode, zones ...string) string {
	s.Helper()
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: s.sharedName(name), Labels: map[string]string{ownerLabel: s.namespace}},
		Provisioner: driverName, VolumeBindingMode: &mode, AllowVolumeExpansion: new(true),
		Parameters: map[string]string{"encrypted": "true"},
	}
	if len(zones) > 0 {
		class.AllowedTopologies = []corev1.TopologySelectorTerm{{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones}},
		}}
	}
	_, err := s.kube.StorageV1().StorageClasses().Create(s.ctx(), class, metav1.CreateOptions{})
	testutil.NoError(s, err)
	return class.Name
}

// causeZoneFaults needs the PVCs left and right, of which only right is in the given zone.
func (s *scenario) causeZoneFaults(zoneOfRight string) {
	s.Helper()
	split := newPod("split", "left", nil)
	split.Spec.Volumes = append(split.Spec.Volumes, corev1.Volume{Name: "more", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "right"},
	}})
	s.start(split)
	s.start(newPod("astray", "left", inZone(zoneOfRight)))
	s.createPVC("remote", s.createClass("far", storagev1.VolumeBindingWaitForFirstConsumer, farZone))
	s.start(newPod("remote", "remote", nil))
	s.createPVC("unserved", s.createClass("far-at-once", atOnce, farZone))
	s.createClass("anywhere", atOnce)
	s.createPVC("classless", "misspelt")
	s.start(newPod("claimless", "misspelt", nil))
}

// reachModificationLimit modifies a volume as often as EC2 allows in a day, and then asks for more space.
func (s *scenario) reachModificationLimit(pvc string) {
	s.Helper()
	id := s.volumeID(pvc)
	for i := range int32(4) {
		s.await("EC2 to take a modification", func() error {
			_, err := s.ec2.ModifyVolume(s.ctx(), &ec2.ModifyVolumeInput{VolumeId: &id, Throughput: aws.Int32(126 + i)})
			return err
		})
	}
	s.askForTwoGiB(pvc)
}

// fill uses every attachment slot of a node without Kubernetes knowing, until the returned function is called.
func (s *scenario) fill(node string) (makeRoom func()) {
	s.Helper()
	instance, zone := s.instanceOf(node), s.node(node).Labels[corev1.LabelTopologyZone]
	slots, err := strconv.Atoi(s.field("csinode/"+node, "{.spec.drivers[0].allocatable.count}"))
	testutil.NoError(s, err)
	var fillers []string
	makeRoom = func() {
		for ; len(fillers) > 0; fillers = fillers[1:] {
			_, err := s.ec2.DetachVolume(s.ctx(), &ec2.DetachVolumeInput{VolumeId: &fillers[0]})
			testutil.NoError(s, err)
			s.awaitAvailable(fillers[0])
			testutil.NoError(s, s.deleteVolume(fillers[0]))
		}
	}
	s.afterwards(makeRoom)
	for i := range slots {
		id, device := s.createVolume(zone), fmt.Sprintf("/dev/xvd%c%c", 'b'+i/26, 'a'+i%26)
		_, err := s.ec2.AttachVolume(s.ctx(), &ec2.AttachVolumeInput{VolumeId: &id, InstanceId: &instance, Device: &device})
		testutil.NoError(s, err)
		fillers = append(fillers, id)
	}
	return makeRoom
}
