package lab

import (
	"slices"
	"strconv"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// eventLog is the events of one boot.
type eventLog struct {
	events []*machineapi.Event
	// grown is closed when an event is added.
	grown chan struct{}
}

func (l *eventLog) publish(actor string, payload proto.Message) {
	value, _ := proto.Marshal(payload)
	l.events = append(l.events, &machineapi.Event{
		Id: strconv.Itoa(len(l.events)), ActorId: actor,
		Data: &anypb.Any{TypeUrl: "talos/runtime/" + string(proto.MessageName(payload)), Value: value},
	})
	if l.grown != nil {
		close(l.grown)
	}
	l.grown = make(chan struct{})
}

func lockedEvent(sequence string) *machineapi.SequenceEvent {
	return &machineapi.SequenceEvent{
		Sequence: sequence, Action: machineapi.SequenceEvent_NOOP,
		Error: &common.Error{Code: common.Code_LOCKED, Message: "sequence not started: locked"},
	}
}

func fatalEvent(sequence string, err error) *machineapi.SequenceEvent {
	return &machineapi.SequenceEvent{
		Sequence: sequence, Action: machineapi.SequenceEvent_NOOP,
		Error: &common.Error{Code: common.Code_FATAL, Message: "sequence failed: " + err.Error()},
	}
}

func (s *machineService) Events(request *machineapi.EventsRequest, stream machineapi.MachineService_EventsServer) error {
	next := under(s.lab, func() int {
		log := s.events.events
		switch {
		case request.GetTailEvents() < 0 || request.GetTailSeconds() != 0:
			return 0
		case request.GetTailId() != "":
			return 1 + slices.IndexFunc(log, func(e *machineapi.Event) bool { return e.GetId() == request.GetTailId() })
		}
		return max(len(log)-int(request.GetTailEvents()), 0)
	})
	// Clients wait for this empty event before they act.
	if err := stream.Send(&machineapi.Event{}); err != nil {
		return err
	}
	for {
		log := under(s.lab, func() eventLog { return s.events })
		for _, event := range log.events[next:] {
			if actor := request.GetWithActorId(); actor == "" || actor == event.GetActorId() {
				if err := stream.Send(proto.CloneOf(event)); err != nil {
					return err
				}
			}
		}
		next = len(log.events)
		select {
		case <-log.grown:
		case <-s.ctx.Done():
			return nil
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
