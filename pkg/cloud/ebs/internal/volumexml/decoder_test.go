package volumexml

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	smithyxml "github.com/aws/smithy-go/encoding/xml"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

var prefix = cloud.Location{Region: "us-west-2"}

// documented has the elements and the layout of the EC2 API reference's sample reply.
const documented = `<?xml version="1.0" encoding="UTF-8"?>
<DescribeVolumesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">
  <requestId>r</requestId>
  <volumeSet>
    <item>
      <volumeId>vol-1</volumeId>
      <size>80</size>
      <snapshotId/>
      <availabilityZone>us-west-2a</availabilityZone>
      <status>in-use</status>
      <createTime>2024-05-06T07:08:09.000Z</createTime>
      <attachmentSet>
        <item>
          <volumeId>vol-1</volumeId>
          <instanceId>i-1</instanceId>
          <device>/dev/sdh</device>
          <status>attached</status>
          <attachTime>2024-05-06T07:09:00.000Z</attachTime>
          <deleteOnTermination>false</deleteOnTermination>
        </item>
      </attachmentSet>
      <tagSet><item><key>CSIVolumeName</key><value>one</value></item></tagSet>
      <volumeType>gp3</volumeType>
      <encrypted>true</encrypted>
      <multiAttachEnabled>false</multiAttachEnabled>
    </item>
    <item><volumeId>vol-2</volumeId><status>creating</status><attachmentSet/></item>
  </volumeSet>
</DescribeVolumesResponse>`

type noObserver struct{}

func (noObserver) Paced(string, time.Duration) {}
func (noObserver) Sent(ec2call.Request)        {}

// fixture reads through a decoder and through the SDK alone. No request leaves the process.
type fixture struct {
	*testing.T
	sdk     *ec2.Client
	decoder *Decoder
	// body is the first page.
	body     func() io.Reader
	previous []*resource.Volume
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{T: t, decoder: NewDecoder(prefix)}
	f.connect(f)
	return f
}

func (f *fixture) connect(transport ec2.HTTPClient) {
	f.sdk = ec2.New(ec2.Options{
		Region: prefix.Region, HTTPClient: transport, Retryer: aws.NopRetryer{}, BaseEndpoint: aws.String("http://ec2.invalid"),
		Credentials: credentials.NewStaticCredentialsProvider("id", "secret", ""),
	})
}

func (f *fixture) Do(request *http.Request) (*http.Response, error) {
	body := f.body()
	if request.FormValue("NextToken") != "" {
		body = strings.NewReader(documented)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(body)}, nil
}

func (f *fixture) answer(reply string) {
	f.body = func() io.Reader { return iotest.HalfReader(strings.NewReader(reply)) }
}

type result struct {
	volumes []*resource.Volume
	failed  bool
}

// resultOf sorts, since the simulator's order varies. Two descriptions of one volume keep theirs: the last one counts.
func resultOf(volumes []*resource.Volume) result {
	slices.SortStableFunc(volumes, func(a, b *resource.Volume) int { return cmp.Compare(a.Handle.ID, b.Handle.ID) })
	return result{volumes: volumes}
}

func (f *fixture) read() result {
	client := ec2call.New(prefix.Region, f.sdk, nil, ec2call.SageMaker{}, noObserver{}) // A new one never waits for its rate limiter.
	client.Use(ec2call.Access{Credentials: f.sdk.Options().Credentials})
	volumes, failure := f.decoder.Describe(f.Context(), client, &ec2.DescribeVolumesInput{})
	if failure != nil {
		return result{failed: true}
	}
	return resultOf(volumes)
}

func (f *fixture) readWithSDK() result {
	var volumes []*resource.Volume
	for in := (ec2.DescribeVolumesInput{}); ; {
		out, err := f.sdk.DescribeVolumes(f.Context(), &in)
		if err != nil {
			return result{failed: true}
		}
		for i := range out.Volumes {
			volumes = append(volumes, resource.VolumeOf(prefix, &out.Volumes[i]))
		}
		if in.NextToken = out.NextToken; aws.ToString(in.NextToken) == "" {
			return resultOf(volumes)
		}
	}
}

// compare reads twice, since the second read uses what the first has left.
func (f *fixture) compare() {
	f.Helper()
	want := f.readWithSDK()
	for range 2 {
		if got := f.read(); !reflect.DeepEqual(got, want) {
			f.Fatalf("got %+v, and the SDK %+v", got, want)
		}
	}
}

// decodedAgain reads, and counts the volumes that the SDK had to decode since the last such read.
func (f *fixture) decodedAgain() (count int) {
	f.Helper()
	f.compare()
	previous := f.previous
	f.previous = f.read().volumes
	for _, v := range f.previous {
		if !slices.Contains(previous, v) {
			count++
		}
	}
	return count
}

func FuzzRepliesDecodeAsInTheSDK(f *testing.F) {
	const (
		second = "<item><volumeId>vol-2</volumeId><status>creating</status><attachmentSet/></item>"
		tags   = "<tagSet><item><key>CSIVolumeName</key><value>one</value></item></tagSet>"
	)
	for name, edit := range map[string][]string{
		"unchanged":              {},
		"another state":          {"attached", "detaching"},
		"another tag":            {">one<", ">two<"},
		"no tags":                {tags, ""},
		"empty tags":             {tags, "<tagSet/>"},
		"tags with no item":      {tags, "<tagSet> </tagSet>"},
		"several tags":           {"</item></tagSet>", "</item>\n\t<item> <key>a b</key> <value> c>d </value> </item> </tagSet>"},
		"an empty value":         {">one<", "><"},
		"an empty element":       {"<value>one</value>", "<value/>"},
		"a value first":          {"<key>", "<value>two</value><key>"},
		"a carriage return":      {">one<", ">o\r\nne<"},
		"an entity":              {">one<", ">o&amp;ne<"},
		"the end of CDATA":       {">one<", ">o]]>ne<"},
		"a control character":    {">one<", ">o\x01ne<"},
		"invalid UTF-8":          {">one<", ">o\xffne<"},
		"bad text between tags":  {"<key>", "&<key>"},
		"tags twice":             {tags, tags + strings.ReplaceAll(tags, "one", "two")},
		"tags in two spellings":  {tags, strings.NewReplacer("tagSet", "x:TagSet", "one", "two").Replace(tags) + tags},
		"tags of something else": {tags, "<new>" + strings.ReplaceAll(tags, "one", "two") + "</new>" + tags},
		"tags in tags":           {tags, "<tagSet>" + tags + "</tagSet>"},
		"tags in a value":        {"<size>", "<size>" + tags},
		"a value like a tag":     {tags, "<new>/>" + tags + "</new>"},
		"a volume twice":         {second, strings.ReplaceAll(second, "creating", "error") + second + second},
		"two ids":                {"<size>", "<volumeId>vol-2</volumeId><size>"},
		"no id":                  {"<volumeId>vol-2</volumeId>", ""},
		"other capitals":         {second, strings.ReplaceAll(second, "item", "Item") + second},
		"a namespace":            {second, strings.ReplaceAll(second, "item", "x:item") + second},
		"text between volumes":   {second, "]]" + second + ">"},
		"no indentation":         {"  ", "", "\n", ""},
		"a volume is gone":       {second, ""},
		"escapes":                {">one<", ">&lt;/item&gt;&amp;&#x41;&quot;'\"é>\r\n<"},
		"CDATA":                  {">one<", "><![CDATA[</value></item></tagSet></item>" + second + "]]><"},
		"a comment":              {second, "<!--" + second + "-->"},
		"a comment inside":       {"<size>", "<!--</item>" + second + "--><size>"},
		"an instruction":         {"<size>", "<?x </item>?><size>"},
		"an attribute":           {"<size>", `<size unit="/>">`},
		"an unknown element":     {second, "<new>" + second + "</new>"},
		"a nested description":   {"<size>", "<new>" + second + "</new><size>"},
		"an earlier set":         {"<requestId>", "<new><volumeSet>" + strings.ReplaceAll(second, "creating", "error") + "</volumeSet></new><requestId>"},
		"a second set":           {"</volumeSet>", "</volumeSet><volumeSet><item><volumeId>vol-3</volumeId></item></volumeSet>"},
		"an empty item":          {second, "<item/>" + second},
		"the id comes later":     {"<volumeId>vol-2</volumeId><status>creating</status>", "<status>creating</status><volumeId>vol-2</volumeId>"},
		"a token before":         {"<volumeSet>", "<nextToken>a&amp;b</nextToken><volumeSet>"},
		"a token after":          {"</volumeSet>", "</volumeSet><nextToken>a&amp;b</nextToken>"},
		"a long description":     {">one<", ">" + strings.Repeat("&amp;", maxDescription/2) + "<"},
		"a bad number":           {">80<", ">eighty<"},
		"a bad escape":           {">one<", ">&none;<"},
		"a mismatched tag":       {"</size>", "</item>"},
		"an unclosed tag":        {"</size>", ""},
		"another encoding":       {"UTF-8", "UTF-16"},
	} {
		edited := strings.NewReplacer(edit...).Replace(documented)
		if len(edit) > 0 && edited == documented {
			f.Fatalf("%s: the edit matches nothing", name)
		}
		f.Add(edited)
	}
	f.Fuzz(func(t *testing.T, edited string) {
		if _, err := smithyxml.FetchRootElement(xml.NewDecoder(strings.NewReader(edited))); errors.Is(err, io.EOF) {
			t.Skip("the SDK gives an empty list for no document, where ec2call gives an error")
		}
		f := newFixture(t)
		for _, reply := range []string{documented, edited, documented} {
			f.answer(reply)
			f.compare()
		}
	})
}

func TestSimulatedVolumesDecodeAsInTheSDK(t *testing.T) { synctest.Test(t, compareOnTheSimulator) }

func compareOnTheSimulator(t *testing.T) { //nolint:thelper // It is the test.
	instance := sim.Instance{ID: "i-0123456789abcdef0", Zone: "us-west-2a"}
	simulator, err := sim.New(sim.Config{Instances: []sim.Instance{instance}})
	testutil.NoError(t, err)
	defer simulator.Close()
	f := newFixture(t)
	f.connect(sim.InProcess(simulator.Handler()))
	for i := range 3 {
		made, err := f.sdk.CreateVolume(t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: aws.String("us-west-2a"), Size: aws.Int32(1)})
		testutil.NoError(t, err)
		f.compare()
		_, err = f.sdk.CreateTags(t.Context(), &ec2.CreateTagsInput{
			Resources: []string{*made.VolumeId}, Tags: []types.Tag{{Key: aws.String(ec2tag.VolumeName), Value: aws.String(`</item> & "é"`)}},
		})
		testutil.NoError(t, err)
		f.compare()
		_, err = f.sdk.AttachVolume(t.Context(), &ec2.AttachVolumeInput{VolumeId: made.VolumeId, InstanceId: &instance.ID, Device: aws.String("/dev/xvd" + "bcd"[i:i+1])})
		testutil.NoError(t, err)
		f.compare()
	}
	if first, again := f.decodedAgain(), f.decodedAgain(); first != 3 || again != 0 {
		t.Errorf("got %d volumes, of which %d were decoded again", first, again)
	}
}

func TestTruncatedReplyIsAnErrorAndNeverAnEmptyList(t *testing.T) {
	f := newFixture(t)
	f.answer(documented)
	f.compare()
	for length := range len(documented) {
		for _, end := range []error{io.EOF, errors.New("connection reset")} {
			f.body = func() io.Reader { return io.MultiReader(strings.NewReader(documented[:length]), iotest.ErrReader(end)) }
			if got := f.read(); !got.failed {
				t.Fatalf("%d bytes and %v: got %+v", length, end, got)
			}
		}
	}
	f.answer(documented)
	f.compare()
}

// answerWith lists volumes of about 1 KiB each. The first few are encrypted.
func (f *fixture) answerWith(count, encrypted int) {
	var items strings.Builder
	for i := range count {
		fmt.Fprintf(&items, "<item><volumeId>vol-%d</volumeId><encrypted>%t</encrypted><kmsKeyId>%0999d</kmsKeyId></item>\n", i, i < encrypted, i)
	}
	f.answer("<DescribeVolumesResponse><volumeSet>" + items.String() + "</volumeSet></DescribeVolumesResponse>")
}

func (f *fixture) heldBytes() (held int) {
	f.decoder.mu.Lock()
	defer f.decoder.mu.Unlock()
	for _, known := range f.decoder.latest {
		held += len(known.xml)
	}
	if held != f.decoder.heldBytes || f.decoder.sweeping != (held > 0) {
		f.Errorf("the decoder holds %d bytes and counts %d; sweeping: %t", held, f.decoder.heldBytes, f.decoder.sweeping)
	}
	return held
}

func TestPollDecodesOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 200 // More than a buffer holds.
		f := newFixture(t)
		for i, poll := range []struct{ encrypted, want int }{{0, count}, {0, 0}, {0, 0}, {7, 7}, {7, 0}, {5, 2}} {
			f.answerWith(count, poll.encrypted)
			if got := f.decodedAgain(); got != poll.want {
				t.Errorf("poll %d decoded %d volumes, want %d", i, got, poll.want)
			}
			time.Sleep(sweepInterval * 9 / 10)
		}
	})
}

func TestMemoryIsBoundedAndFreedWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.answerWith(maxHeldBytes/1000, 0)
		f.compare()
		if held := f.heldBytes(); held > maxHeldBytes || held < maxHeldBytes/2 {
			t.Errorf("a full decoder holds %d bytes", held)
		}
		time.Sleep(3 * sweepInterval)
		if held := f.heldBytes(); held > 0 {
			t.Errorf("an idle decoder holds %d bytes", held)
		}
	})
}

func TestConcurrentReadsEachGetTheirOwnReply(t *testing.T) {
	const count = 20
	shared := NewDecoder(prefix)
	var readers sync.WaitGroup
	for _, encrypted := range []int{0, count / 2, count} {
		f := newFixture(t)
		f.decoder = shared
		f.answerWith(count, encrypted)
		want := f.readWithSDK()
		readers.Go(func() {
			for range 50 {
				if got := f.read(); !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, and the SDK %+v", got, want)
				}
			}
		})
	}
	readers.Wait()
}
