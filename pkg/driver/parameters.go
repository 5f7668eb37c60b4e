package driver

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// parameter is a key and the function that reads its value. A key that ends in * matches every key with that
// prefix, and set is called for each match, in key order.
type parameter struct {
	key string
	set func(value string) error
}

// applyParameters reads keys in any case. It rejects unknown keys, and two spellings of a key with different
// values. An empty value counts as not given, since that is how a Helm chart renders an unset value.
func applyParameters(given map[string]string, known []parameter) error {
	keys := make([]string, len(known))
	for i, p := range known {
		keys[i] = p.key
	}
	spelt := map[string]string{}
	for _, typed := range slices.Sorted(maps.Keys(given)) {
		value := strings.TrimSpace(given[typed])
		if i := slices.IndexFunc(known, func(p parameter) bool { return p.isFamilyOf(typed) }); i >= 0 {
			if value == "" {
				continue
			}
			if err := known[i].set(value); err != nil {
				return invalid("parameter %.64s: %v", typed, err)
			}
			continue
		}
		key, err := suggest.OneOf("parameter", typed, keys)
		if err != nil {
			return invalid("%v", err)
		}
		if value == "" {
			continue
		}
		if earlier, twice := spelt[key]; twice && !sameValue(key, strings.TrimSpace(given[earlier]), value) {
			return invalid("parameters %.64q and %.64q are the same key with different values: remove one", earlier, typed)
		}
		spelt[key] = typed
		if err := known[slices.Index(keys, key)].set(value); err != nil {
			return invalid("parameter %s: %v", key, err)
		}
	}
	return nil
}

// sameValue folds case, except for a KMS key: alias/Db and alias/db are two keys.
func sameValue(key, a, b string) bool {
	return a == b || (!strings.HasSuffix(key, "msKeyId") && strings.EqualFold(a, b))
}

func (p parameter) isFamilyOf(typed string) bool {
	prefix, isFamily := strings.CutSuffix(p.key, "*")
	return isFamily && strings.HasPrefix(strings.ToLower(strings.TrimSpace(typed)), strings.ToLower(prefix))
}

func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		*field, err = parse(value)
		return err
	}
}

func parseVolumeType(value string) (cloud.VolumeType, error) {
	return suggest.OneOf("volume type", value, cloud.VolumeTypes())
}

// parseCount treats a negative number, like 0, as not set.
func parseCount(value string) (int32, error) {
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.32q is not a whole number from 0 to 2147483647: write digits only, with no unit", value)
	}
	return max(int32(count), 0), nil
}

// parseBool accepts YAML's booleans and nothing else, since guessing at a typo could leave a volume unencrypted.
func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.32q is neither true nor false", value)
}

func parseText(value string) (string, error) {
	if hasControlCharacter(value) {
		return "", errors.New("the value has a control character")
	}
	return value, nil
}

func hasKey(known []parameter, typed string) bool {
	return slices.ContainsFunc(known, func(p parameter) bool { return strings.EqualFold(p.key, strings.TrimSpace(typed)) })
}
