package sim

import "cmp"

type typeRules struct {
	minGiB, maxGiB               int
	minIOPS, maxIOPS, iopsPerGiB int // all zero where IOPS cannot be set
}

func rulesOf(volumeType string) (typeRules, bool) {
	rules, known := map[string]typeRules{
		"gp3":      {1, 65536, 3000, 80000, 500},
		"gp2":      {minGiB: 1, maxGiB: 16384},
		"io1":      {4, 16384, 100, 64000, 50},
		"io2":      {4, 65536, 100, 256000, 1000},
		"st1":      {minGiB: 125, maxGiB: 16384},
		"sc1":      {minGiB: 125, maxGiB: 16384},
		"standard": {minGiB: 1, maxGiB: 1024},
	}[volumeType]
	return rules, known
}

// completed checks a shape against its type's rules, and fills in what the type defaults.
func (s Shape) completed() (Shape, *refusal) {
	const invalid, combination = "InvalidParameterValue", "InvalidParameterCombination"
	rules, known := rulesOf(s.Type)
	switch {
	case !known:
		return s, refuse("UnknownVolumeType", "Unsupported volume type '%s' for volume creation.", s.Type)
	case s.SizeGiB < rules.minGiB:
		return s, refuse(invalid, "Volume of %dGiB is too small; minimum is %dGiB.", s.SizeGiB, rules.minGiB)
	case s.SizeGiB > rules.maxGiB:
		return s, refuse(invalid, "Volume of %dGiB is too large; maximum is %dGiB.", s.SizeGiB, rules.maxGiB)
	case s.Throughput != 0 && s.Type != "gp3":
		return s, refuse(combination, "The throughput parameter is not supported for %s volumes.", s.Type)
	case rules.maxIOPS == 0 && s.IOPS != 0:
		return s, refuse(combination, "The parameter iops is not supported for %s volumes.", s.Type)
	case s.Type == "gp2":
		s.IOPS = min(max(3*s.SizeGiB, 100), 16000)
		return s, nil
	case rules.maxIOPS == 0:
		return s, nil
	case s.Type == "gp3":
		s.IOPS, s.Throughput = cmp.Or(s.IOPS, 3000), cmp.Or(s.Throughput, 125)
	}
	switch {
	case s.IOPS == 0:
		return s, refuse(combination, "The parameter iops must be specified for %s volumes.", s.Type)
	case s.IOPS < rules.minIOPS:
		return s, refuse(invalid, "Volume iops of %d is too low; minimum is %d.", s.IOPS, rules.minIOPS)
	case s.IOPS > rules.maxIOPS:
		return s, refuse(invalid, "Volume iops of %d is too high; maximum is %d.", s.IOPS, rules.maxIOPS)
	case s.IOPS > rules.minIOPS && s.IOPS > rules.iopsPerGiB*s.SizeGiB:
		return s, refuse(invalid, "Iops to volume size ratio of %d is too high; maximum is %d.", s.IOPS/s.SizeGiB, rules.iopsPerGiB)
	case s.Type == "gp3" && (s.Throughput < 125 || s.Throughput > 2000):
		return s, refuse(invalid, "Volume throughput of %d is outside 125 to 2000.", s.Throughput)
	case 4*s.Throughput > s.IOPS:
		return s, refuse(invalid, "Throughput (MiBps) to iops ratio is too high; maximum is 0.25 MiBps per iops.")
	}
	return s, nil
}
