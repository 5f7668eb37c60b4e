package volumexml

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// placeholderKey is the key of the tag that stands for those that were cut out. No reply can hold it.
var placeholderKey = rand.Text()

// cutTags decodes the first tagSet of a description if it is of the plainest form, and puts one placeholder in it.
// Tags are most of a description. Whether these are the volume's own, and its only ones, is left to the SDK.
func cutTags(xml string) (forSDK string, tags []types.Tag) {
	before, inside, _ := strings.Cut(xml, "<tagSet>")
	inside, after, found := strings.Cut(inside, "</tagSet>")
	if !found || strings.ContainsFunc(inside, needsDecoding) {
		return xml, nil
	}
	count := strings.Count(inside, "<item>")
	tags, texts := slices.Grow(tags, count), make([]string, 0, 2*count) // One allocation holds all the keys and values.
	for strings.Contains(inside, "<") {
		var textBefore [6]string
		for i, markup := range [...]string{"<item>", "<key>", "</key>", "<value>", "</value>", "</item>"} {
			if textBefore[i], inside, found = strings.Cut(inside, markup); !found || strings.Contains(textBefore[i], "<") {
				return xml, nil
			}
		}
		texts = append(texts, textBefore[2], textBefore[4])
		tags = append(tags, types.Tag{Key: &texts[len(texts)-2], Value: &texts[len(texts)-1]})
	}
	return before + "<tagSet><item><key>" + placeholderKey + "</key></item></tagSet>" + after, tags
}

// needsDecoding is true for a character that an XML parser may translate or reject.
func needsDecoding(r rune) bool {
	return r == '&' || r == ']' || r > '~' || (r < ' ' && r != '\n' && r != '\t')
}

// restoreTags puts the tags that were cut out where the SDK has found their placeholder.
func restoreTags(decoded, cut []types.Tag) []types.Tag {
	if i := slices.IndexFunc(decoded, func(tag types.Tag) bool { return aws.ToString(tag.Key) == placeholderKey }); i >= 0 {
		return slices.Replace(decoded, i, i+1, cut...)
	}
	return decoded
}
