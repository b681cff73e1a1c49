#include "link/loop.hpp"

#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <thread>

namespace cjs {
namespace {

namespace asio = boost::asio;

thread_local bool on_loop_thread = false;

// Borrows descriptors for one wait only, so that their owners may close them between waits.
class Waiter {
 public:
  explicit Waiter(asio::io_context& context) : context_(context), timer_(context) {}
  ~Waiter() { give_back(); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  // `ready` may be called more than once.
  void start(const Wait& wait, const std::function<void()>& ready) {
    const auto handler = [ready](const boost::system::error_code& error) {
      if (error != asio::error::operation_aborted) ready();
    };
    for (const int fd : wait.to_read) {
      Descriptor& descriptor = borrowed_.emplace_back(context_);
      boost::system::error_code reported_by_the_wait;
      descriptor.assign(fd, reported_by_the_wait);
      descriptor.async_wait(Descriptor::wait_read, handler);
      if (fd == wait.to_write) descriptor.async_wait(Descriptor::wait_write, handler);
    }
    timer_.expires_after(wait.limit);
    timer_.async_wait(handler);
  }

  void give_back() {
    for (Descriptor& descriptor : borrowed_) descriptor.release();
    borrowed_.clear();
  }

 private:
  using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

  asio::io_context& context_;
  asio::steady_timer timer_;
  std::list<Descriptor> borrowed_;
};

class Stepper : public std::enable_shared_from_this<Stepper> {
 public:
  Stepper(asio::io_context& context, LoopStep step) : context_(context), step_(std::move(step)), waiter_(context) {}

  // Goes to the back of the queue, so that a busy link takes turns with the others.
  void wake() {
    if (!is_queued_.exchange(true)) asio::post(context_, [self = shared_from_this()] { self->take_step(); });
  }

 private:
  void take_step() {
    is_queued_ = false;
    if (!step_) return;
    waiter_.give_back();
    const std::optional<Wait> wait = step_();
    if (!wait) {
      step_ = nullptr;
    } else if (wait->limit.count() <= 0) {
      wake();
    } else {
      waiter_.start(*wait, [self = shared_from_this()] { self->wake(); });
    }
  }

  asio::io_context& context_;
  LoopStep step_;
  Waiter waiter_;
  std::atomic<bool> is_queued_ = false;
};

struct LoopThread {
  LoopThread() {
    std::thread([this] {
      on_loop_thread = true;
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGPIPE);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      const auto even_when_idle = asio::make_work_guard(context);
      context.run();
    }).detach();
  }
  asio::io_context context;
};

}  // namespace

std::function<void()> run_on_loop(LoopStep step) {
  // Two, because encrypting one fast transfer can fill a core. Never destroyed: they run until the process ends.
  static auto& threads = *new std::array<LoopThread, 2>;
  static std::atomic<std::size_t> turn = 0;
  const auto stepper = std::make_shared<Stepper>(threads[turn++ % threads.size()].context, std::move(step));
  stepper->wake();
  return [stepper] { stepper->wake(); };
}

bool is_loop_thread() { return on_loop_thread; }

void wait_here(const Wait& wait) {
  asio::io_context context;
  Waiter waiter(context);
  waiter.start(wait, [] {});
  context.run_one();
}

}  // namespace cjs
