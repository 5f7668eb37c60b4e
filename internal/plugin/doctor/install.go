package doctor

import (
	"fmt"
	"slices"
)

func (s *state) checkInstallation() []Finding {
	findings := s.checkController()
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == NotInstalled }) {
		return findings // Every node would lack its plugin, too.
	}
	findings = slices.Concat(findings, s.checkFailover(), s.checkNodes(), s.checkClasses())
	for _, pv := range s.volumes.items {
		findings = append(findings, s.checkDeletion(pv)...)
	}
	for volume := range s.attachmentsOf {
		// A PVC's attachments are checked with the PVC, in its namespace.
		if s.volumes.known && s.subjectOf(volume).Kind == "pv" {
			findings = append(findings, s.checkAttachments(volume)...)
		}
	}
	return findings
}

func (s *state) checkController() (findings []Finding) {
	if s.csiDrivers.known && s.csiDrivers.get("", s.driver) == nil {
		return []Finding{{
			Severity: Fault, Code: NotInstalled, Object: Object{Kind: "csidriver", Name: s.driver},
			Problem: "The cluster has no CSIDriver of this name.", Advice: "Install Zonal, or give its name with --driver-name.",
		}}
	}
	if s.controllers.known && len(s.controllers.items) == 0 {
		return []Finding{{
			Severity: Fault, Code: ControllerDown, Object: Object{Kind: "deployment", Name: controllerName},
			Problem: "No namespace has the controller's Deployment, so no volume can be created, attached or expanded.", Advice: "Install Zonal again.",
		}}
	}
	for _, d := range s.controllers.items {
		f := Finding{
			Code: ControllerDown, Object: about("deployment", d),
			Advice: fmt.Sprintf("See `kubectl describe pods -n %[1]s -l app=%[2]s` and `kubectl logs -n %[1]s -l app=%[2]s -c ebs-plugin`.", d.Namespace, controllerName),
		}
		switch wanted := d.Spec.Replicas; {
		case wanted != nil && *wanted == 0:
			f.Severity, f.Problem = Fault, "The controller is scaled to zero, so no volume can be created, attached or expanded."
			f.Advice = fmt.Sprintf("Run `kubectl scale deployment %s -n %s --replicas=2`.", d.Name, d.Namespace)
		case d.Status.ReadyReplicas == 0:
			f.Severity, f.Problem = Fault, "No pod of the controller is ready, so no volume can be created, attached or expanded."
		case wanted != nil && d.Status.ReadyReplicas < *wanted:
			f.Severity, f.Problem = Warning, fmt.Sprintf("The controller has %d of %d pods ready.", d.Status.ReadyReplicas, *wanted)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

func (s *state) checkClasses() (findings []Finding) {
	for _, class := range s.ownClasses() {
		findings = append(findings, s.checkPolicyOfClass(class)...)
		object, allowed := about("storageclass", class), placeOfClass(class)
		switch zones := zonesOf(allowed.among(s.nodes.items)); {
		case s.hasNoNodeIn(allowed):
			findings = append(findings, s.classWithoutNodes(object, Warning, class))
		case bindsImmediately(class) && len(zones) > 1:
			findings = append(findings, Finding{
				Severity: Warning, Code: ImmediateBinding, Object: object,
				Problem: fmt.Sprintf("The class uses Immediate binding, so its volumes are created in any of %s, whether or not their pods can run there.", inWords(zones)),
				Advice:  "Recreate it with volumeBindingMode: WaitForFirstConsumer. Its volumes are not affected.",
			})
		}
	}
	return findings
}
