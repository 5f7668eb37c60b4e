package driver

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// longestTagValue is EC2's limit, in characters. A volume's name is a tag too.
const longestTagValue = 256

// identityTags say whose a volume is. IAM policies depend on these keys, so they are the same under
// any driver name. The provisioner adds the name tag.
func identityTags(name, clusterID string, class volumeClass) ([]cloud.Tag, error) {
	var tags []cloud.Tag
	add := func(key, value string) {
		if value != "" {
			tags = append(tags, cloud.Tag{Key: key, Value: value})
		}
	}
	add(DefaultName+"/cluster", "true")
	if clusterID != "" {
		add("kubernetes.io/cluster/"+clusterID, "owned")
		add("Name", clusterID+"-dynamic-"+name)
		add(DefaultName+"/cluster-name", clusterID)
		add("KubernetesCluster", clusterID)
	}
	add("kubernetes.io/created-for/pvc/name", class.claimName)
	add("kubernetes.io/created-for/pvc/namespace", class.claimNamespace)
	add("kubernetes.io/created-for/pv/name", class.volumeName)
	if class.iopsPerGiB > 0 {
		add(DefaultName+"/IOPSPerGb", strconv.Itoa(int(class.iopsPerGiB)))
	}
	for _, tag := range tags {
		if utf8.RuneCountInString(tag.Value) > longestTagValue {
			return nil, invalid("the value of tag %s is longer than EC2's limit of %d characters: use a shorter name", tag.Key, longestTagValue)
		}
	}
	return tags, nil
}

// checkName leaves the name as it is: it is the caller's idempotency key.
func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return missing("name")
	case hasControlCharacter(name):
		return invalid("name %.128q has a control character", name)
	case strings.TrimSpace(name) != name:
		return invalid("name %.128q starts or ends with a space, which an EC2 tag may not keep", name)
	case utf8.RuneCountInString(name) >= longestTagValue:
		return invalid("the name is longer than %d characters, which is all that EC2 can search for", longestTagValue-1)
	}
	return nil
}

func hasControlCharacter(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
