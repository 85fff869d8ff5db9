package team

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// What reports call hosts, ranks, groups and calls.

// maxHostName is Linux's limit.
const maxHostName = 64

// nameHosts is a step of Open. It comes before it is needed, since a rank that is stopped
// could not say where it runs.
func (t *Team) nameHosts() error {
	names := call.Blocks{Data: make([]byte, len(t.Hosts)*maxHostName), Each: maxHostName}
	if host := t.HostOf[t.Me]; t.Hosts[host][0] == t.Me {
		copy(names.At(host), t.Job.Host)
	}
	if err := t.all.Merge(names.Data); err != nil {
		return err
	}
	hostOf := t.HostOf
	t.Job.hostNames.Store(new(func(rank Rank) string { return string(bytes.TrimRight(names.At(hostOf[rank]), "\x00")) }))
	return nil
}

// HostOf names the host of a job rank.
func (j *Job) HostOf(rank Rank) string {
	if name := j.hostNames.Load(); name != nil {
		return (*name)(rank)
	}
	return "a host that is not known yet"
}

// Locate says which process a member is, as "rank 2 is job rank 5 on node7".
func (t *Team) Locate(i int) string {
	if t.Context.ID() == WholeJobID {
		return fmt.Sprintf("rank %d is on %s", t.labels[i], t.Job.HostOf(t.Ranks[i]))
	}
	return fmt.Sprintf("rank %d is job rank %d on %s", t.labels[i], t.Ranks[i], t.Job.HostOf(t.Ranks[i]))
}

var rankInText = regexp.MustCompile(`(job )?\brank (\d+)`)

// Legend locates the first and last few members that an error names. It is empty where
// their numbers say it all.
func (t *Team) Legend(text string) string {
	const few = 4
	if t.Context.ID() == WholeJobID && len(t.Hosts) <= 1 {
		return ""
	}
	var lines []string
	for _, m := range rankInText.FindAllStringSubmatch(text, -1) {
		if i, err := strconv.Atoi(m[2]); err == nil && m[1] == "" && i < len(t.Ranks) && !slices.Contains(lines, t.Locate(i)) {
			lines = append(lines, t.Locate(i))
		}
	}
	if len(lines) > 2*few {
		lines = slices.Delete(lines, few, len(lines)-few)
	}
	return strings.Join(lines, ", ")
}

func (t *Team) name() string {
	const few = 8
	if t.Context.ID() == WholeJobID {
		return "the job's group"
	}
	name := fmt.Sprint("the group of job ranks ", t.Ranks[:min(len(t.Ranks), few)])
	if len(t.Ranks) > few {
		name += fmt.Sprintf(" and %d more", len(t.Ranks)-few)
	}
	if line := callsite.Find(t.madeAt[:]).Line; line != "" {
		name += " (made at " + line + ")"
	}
	return name
}

// describeNeed says what a call of the user's, if that is known, needs of the team.
func (t *Team) describeNeed(n match.Need, userCall string) string {
	name, peer := entry(t.entered.Load()).name().String(), ""
	switch {
	case n.Tag < match.UserTag:
	case n.Sending:
		name, peer = "Send", fmt.Sprint(" to job rank ", n.Peer)
	case n.Peer == match.AnySource:
		name, peer = "Recv", " from any rank"
	default:
		name, peer = "Recv", fmt.Sprint(" from job rank ", n.Peer)
	}
	if n.Tag > match.UserTag {
		peer += fmt.Sprint(" with tag ", n.Tag)
	}
	if strings.HasPrefix(userCall, name) && !strings.HasPrefix(userCall, "SendRecv") {
		name = userCall
	} else if userCall != "" {
		name = userCall + ", for " + name
	}
	return fmt.Sprintf("%s%s in %s", name, peer, t.name())
}

// doing says what this rank does instead of the call that others wait in.
func (j *Job) doing() string {
	for _, w := range j.waits(0) {
		if site := callsite.Find(w.stack[:]); site.Line != "" {
			return fmt.Sprintf("it waits in %s at %s", w.team.describeNeed(w.Need, site.Call), site.Line)
		}
	}
	last := j.Endpoint.LastCall()
	if t := j.teamOf(last.Context); t != nil {
		return "its last call was " + t.describeNeed(last, "")
	}
	return "its last call was in a group that it has closed"
}
