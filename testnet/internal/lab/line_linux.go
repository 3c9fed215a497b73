package lab

import (
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// lineQueue is the frames that can be on their way in one direction. More are dropped.
const lineQueue = 4096

// Line is a poor connection. Each direction has the Delay, and loses that share of its frames.
type Line struct {
	Delay time.Duration
	Loss  float64
	Seed  uint64
	// Uplink, if not 0, is the bits a second that the machine can send. Frames queue for up to uplinkQueue, as in a home router.
	Uplink int
}

const uplinkQueue = 200 * time.Millisecond

// MachineBehind adds a machine whose frames pass through this process, because
// many kernels lack netem.
func (n *Network) MachineBehind(line Line) *Machine {
	m := &Machine{namespace: n.lab.namespace()}
	m.plugBehind(n, line)
	return m
}

func (m *Machine) plugBehind(n *Network, line Line) {
	m.plug(n, func() {
		near, far := m.tap("eth0"), n.tap(m.port)
		var carrying sync.WaitGroup
		line.carry(&carrying, near, far, rand.New(rand.NewPCG(line.Seed, 1)))
		line.Uplink = 0
		line.carry(&carrying, far, near, rand.New(rand.NewPCG(line.Seed, 2)))
		n.lab.tb.Cleanup(func() {
			_, _ = near.Close(), far.Close()
			carrying.Wait()
		})
	})
}

// tap makes an interface whose other side is a file.
func (ns *namespace) tap(name string) (file *os.File) {
	ns.must("make a TAP interface", func() error {
		request, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request) // first, or Go cannot poll the file
		file = os.NewFile(uintptr(fd), name)
		return err
	})
	return file
}

func (l Line) carry(group *sync.WaitGroup, from, to *os.File, random *rand.Rand) {
	type frame struct {
		bytes []byte
		due   time.Time
	}
	queue := make(chan frame, lineQueue)
	group.Go(func() {
		defer close(queue)
		var free time.Time // when the line will have sent what it has
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if now := time.Now(); free.Before(now) {
				free = now
			}
			if random.Float64() < l.Loss || len(queue) == lineQueue || time.Until(free) > uplinkQueue {
				continue
			}
			if l.Uplink > 0 {
				free = free.Add(time.Duration(8*n) * time.Second / time.Duration(l.Uplink))
			}
			queue <- frame{slices.Clone(buffer[:n]), free.Add(l.Delay)}
		}
	})
	group.Go(func() {
		for f := range queue {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.bytes) // an interface that is down loses it
		}
	})
}
