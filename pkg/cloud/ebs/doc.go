// Package ebs implements package cloud's interfaces on EC2. Each operation is idempotent, and gives a true
// answer although EC2's reads are eventually consistent.
//
// The operations are in this package, and share these:
//
//	internal/ec2call     one call: rate limiting, retries, error classes
//	internal/batch       Describe calls that all waiting operations share
//	internal/recent      what this process has changed, and the consistency window
//	internal/devicename  device names and attachment slots
//	internal/resource    structs parsed from Describe responses
//	internal/volumexml   reuse of the volume descriptions that a poll finds unchanged
//
// Two facts decide most steps. A read may miss any change made less than the consistency window (the
// "window" below) before the read began. EC2's answer to a mutating request is taken to be current, except
// that it may not find a new resource.
//
// Create, attach, detach and modify are state machines. OPERATION_states.go has the transitions, which do no
// I/O, and OPERATION.go carries out the steps. In each table the first row that matches applies.
//
// # Create
//
// The progress of a name is kept between calls, so a retry may begin in "waiting".
//
//	state       event                                              next
//	looking up  the name has a usable volume                       done
//	            it has one that is not usable yet                  waiting
//	            none, within the window of a token mismatch, of a
//	              quota error, or of a request to another zone     looking up
//	            none, after a token mismatch                       requesting, with the next token
//	            none                                               requesting
//	requesting  accepted                                           waiting
//	            the token's volume is known to be gone, or
//	              belongs to another name or cluster               looking up, with the next token
//	            token mismatch, or a first quota error             looking up
//	            another error, and a request may have succeeded    fail, to be retried
//	            another error                                      fail
//	waiting     the volume is missing, within the window           waiting
//	            it is missing after that                           rule it out, and fail
//	            it is another cluster's or name's, or has no
//	              name tag after the window                        rule it out, looking up
//	            it is usable, and has the name tag                 verifying
//	            it has the name tag, and is in the error state     fail
//	            otherwise                                          waiting
//	verifying   it is the name's only volume                       done
//	            another has the cluster's tags, and ours has none  waiting, for the other
//	            the name has two volumes, or none                  fail
//
// # Attach
//
// The states are "unverified" (the first), "unverifiable", "in progress" and "in use". Reads pass through
// the overlay, so an attach that EC2 has accepted shows as attaching until a read shows it. A read is "current"
// if it began a window after the call did, or shows an attachment that this process requested within a window
// of the read and has not yet reported. The first read may be an earlier call's, if it shows no attachment at
// all. Before the table applies, a call fails if this process made the attachment in the other mode.
//
//	the read shows  state or condition                       step             next
//	attached        in progress, in use, or a current read   done
//	                unverified                               verify           unverifiable
//	                unverifiable                             wait
//	attaching       in progress, in use, or a current read   cancel if stuck  in progress
//	                otherwise                                cancel if stuck
//	detaching       any                                      wait             unverified
//	busy            any                                      fail
//	no attachment   on another instance, not Multi-Attach    fail
//	                in progress, after our accepted request  fail: dropped
//	                VolumeInUse for a whole window           fail
//	                VolumeInUse in the last second           wait
//	                otherwise                                send
//
// Both send and verify call AttachVolume. Success leads to "in progress", and VolumeInUse to "in use". A
// device name that is in use is replaced. Any other error fails a send, and leaves a verify "unverifiable",
// as does throttling that lasts until the call's window ends. A cancelled attach is "unverified" again.
//
// # Detach
//
// A call begins with DetachVolume, and each answer sets the state: "accepted", "not attached", or "deferred".
// The last is for an answer of "not yet", and for "not attached" while this process's own unanswered
// AttachVolume may still take effect. A read that shows the attachment turns "accepted" into "in progress".
//
//	the read shows         state or condition                                 step
//	no attachment          not attached                                       done
//	                       in progress, and the read began a window after
//	                         the attachment is known to have existed          done
//	                       a repeated request was answered in the last second wait
//	                       in progress                                        verify
//	                       accepted or deferred                               send
//	detaching or busy      not attached                                       wait
//	                       pending for --force-detach-after, not forced by
//	                         the last request, and a second since its answer  force
//	                       busy for 5 s since the answer                      fail
//	                       otherwise                                          wait
//	attached or attaching  in progress, within the answer's window            wait
//	                       another state, answered in the last second         wait
//	                       otherwise                                          send
//
// Send, verify and force all call DetachVolume again. Verify gives up if the rate limiter holds it back until
// the attachment's window ends, and is done if EC2 answers "not attached". So a detach is done only when the last
// read shows no attachment, and either the state is "not attached", or that read cannot be older than the attachment.
//
// If IAM denies the request, reads after the window decide between "not attached" and failure: see denied.go.
//
// # HyperPod
//
// A SageMaker HyperPod node has the same tables, with AttachClusterNodeVolume and DetachClusterNodeVolume as the
// requests. They pass on EC2's error codes. The reads are still EC2's, but never show the node's instance, and may
// show no device name, so only AttachTime tells one attachment from the next. No detach is forced. An error of
// SageMaker's own, as for a node that is gone, is treated like a denial: reads after the window decide.
//
// # Modify
//
// A volume's shape is its type, size, IOPS and throughput. Each step reads the volume and then its
// modifications. The states are "unsent" and "sent". The reads "may be stale" until neither has changed for
// a whole window.
//
//	the reads show                                            state   step
//	not our request, within its window                        any     wait
//	a modification in the state modifying                     any     wait
//	our modification, failed                                  any     fail
//	a volume that contradicts its modification; may be stale  any     wait
//	the wanted shape, within the window of a failure          any     wait
//	the wanted shape, with exactly the wanted size, and no
//	  modification; may be stale, and this process has not
//	  just created the volume at that size                    any     wait
//	the wanted shape                                          any     done
//	another shape                                             unsent  send
//	                                                          sent    fail
package ebs
