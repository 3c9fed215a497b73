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
}

// MachineBehind adds a machine whose frames pass through this process, because
// many kernels lack netem.
func (n *Network) MachineBehind(line Line) *Machine {
	m := &Machine{namespace: n.lab.namespace()}
	m.plug(n, func() {
		near, far := m.tap("eth0"), n.tap(m.port)
		var carrying sync.WaitGroup
		line.carry(&carrying, near, far, rand.New(rand.NewPCG(line.Seed, 1)))
		line.carry(&carrying, far, near, rand.New(rand.NewPCG(line.Seed, 2)))
		n.lab.tb.Cleanup(func() {
			_, _ = near.Close(), far.Close()
			carrying.Wait()
		})
	})
	return m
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
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if random.Float64() >= l.Loss && len(queue) < lineQueue {
				queue <- frame{slices.Clone(buffer[:n]), time.Now().Add(l.Delay)}
			}
		}
	})
	group.Go(func() {
		for f := range queue {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.bytes) // an interface that is down loses it
		}
	})
}
