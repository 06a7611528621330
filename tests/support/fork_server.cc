// Loading the program's shared libraries takes longer than most commands in a test. With this library in LD_PRELOAD,
// the program loads them once, and then calls its own main() in a child process for each command that it is sent.
// fork_server.py is the other end.

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using Main = int (*)(int, char**, char**);
using Strings = std::vector<std::string>;

Main program_main = nullptr;

/// A count and then that many strings, each ended by a NUL.
Strings read_strings(std::istream& requests) {
  std::string count;
  Strings strings(std::getline(requests, count, '\0') ? std::stoul(count) : 0);
  for (std::string& string : strings) {
    std::getline(requests, string, '\0');
  }
  return strings;
}

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& string : strings) {
    pointers.push_back(string.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

void check(bool succeeded) {
  if (!succeeded) {
    std::abort();
  }
}

void redirect(int stream, const std::string& path, int flags) {
  const int file = ::open(path.c_str(), flags);
  check(::dup2(file, stream) == stream && ::close(file) == 0);
}

void reply(int number) { check(::write(STDOUT_FILENO, &number, sizeof number) == sizeof number); }

/// The paths are the working folder, standard output and standard error.
[[noreturn]] void run_command(const Strings& paths, Strings& words, Strings& variables) {
  check(::chdir(paths.at(0).c_str()) == 0);
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, paths.at(1), O_WRONLY);
  redirect(STDERR_FILENO, paths.at(2), O_WRONLY);
  std::vector<char*> environment = pointers_to(variables);
  std::vector<char*> arguments = pointers_to(words);
  environ = environment.data();
  std::exit(program_main(static_cast<int>(words.size()), arguments.data(), environ));
}

/// Answers each request with the child's id, and later with its wait status.
int serve(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  std::ifstream requests("/dev/stdin");
  while (requests.peek() != std::ifstream::traits_type::eof()) {
    const Strings paths = read_strings(requests);
    Strings words = read_strings(requests);
    Strings variables = read_strings(requests);
    const pid_t child = ::fork();
    check(child >= 0);
    if (child == 0) {
      requests.close();
      run_command(paths, words, variables);
    }
    reply(child);
    int status = 0;
    check(::waitpid(child, &status, 0) == child);
    reply(status);
  }
  return 0;
}

}  // namespace

/// Takes the place of the function in glibc that calls main().
[[gnu::visibility("default")]] int start_program(Main main, int argc, char** argv, void* init, void* fini,
                                                 void* loader_fini, void* stack_end) asm("__libc_start_main");

int start_program(Main main, int argc, char** argv, void* init, void* fini, void* loader_fini, void* stack_end) {
  program_main = main;
  const auto start = reinterpret_cast<decltype(&start_program)>(::dlsym(RTLD_NEXT, "__libc_start_main"));
  return start(serve, argc, argv, init, fini, loader_fini, stack_end);
}
