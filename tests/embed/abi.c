// The C ABI's promises, one function each. It runs under Valgrind, with no agent.

#define _POSIX_C_SOURCE 200809L
#include <cempala.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
// Checks a status, and that the JSON that came with it in `json` holds `part`.
#define EXPECT(call, status, part) expect(__LINE__, (call), CEMPALA_STATUS_##status, &json, part)
#define LONG_WAIT "{\"wait_seconds\": 600, \"agent_id\": \"nobody\"}"

static void expect(int line, CempalaStatus found, CempalaStatus wanted, char **json, const char *part) {
    if (found != wanted || (part ? !*json || !strstr(*json, part) : *json != NULL)) {
        fprintf(stderr, "line %d: status %d, %s\n", line, found, *json ? *json : "NULL");
        exit(1);
    }
    cempala_string_free(*json);
}

static Cempala *open_with(const char *options) {
    Cempala *cempala;
    char *json;
    EXPECT(cempala_open(options, &cempala, &json), OK, NULL);
    return cempala;
}

static int is_readable(CempalaCall *call, int timeout_ms) {
    struct pollfd news = {cempala_call_fd(call), POLLIN, 0};
    return poll(&news, 1, timeout_ms) == 1;
}

static void it_describes_itself(void) {
    CHECK(cempala_abi_version() == CEMPALA_ABI_VERSION && strchr(cempala_version(), '.'));
    char *json = cempala_operations();
    EXPECT(CEMPALA_STATUS_OK, OK, "\"name\":\"audit_log\"");
}

static void bad_options_are_errors(void) {
    const char *cases[][2] = {
        {"{", "options"}, {"[]", "options"}, {"\xff", "UTF-8"}, {"{\"hom\": \"/\"}", "hom"},
        {"{\"agent\": 5}", "string"}, {"{\"project\": \"absent\"}", "project"}, {"{\"state_dir\": \"\"}", "state_dir"},
        {"{\"binary\": \"/\"}", "binary"}, {"{\"env\": {\"a=b\": \"\"}}", "a=b"},
    };
    char *json;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Cempala *cempala = (Cempala *)cases;
        EXPECT(cempala_open(cases[i][0], &cempala, &json), INVALID_INPUT, cases[i][1]);
        CHECK(cempala == NULL);
    }
    EXPECT(cempala_open(NULL, NULL, &json), INVALID_INPUT, "out is NULL");
    CHECK(cempala_open(NULL, NULL, NULL) == CEMPALA_STATUS_INVALID_INPUT);
}

static void bad_calls_are_errors(void) {
    Cempala *cempala = open_with(NULL);
    char *json;
    EXPECT(cempala_call(NULL, "status", NULL, &json), INVALID_INPUT, "NULL");
    EXPECT(cempala_call(cempala, NULL, NULL, &json), INVALID_INPUT, "operation is NULL");
    EXPECT(cempala_call(cempala, "st\xc3", NULL, &json), INVALID_INPUT, "UTF-8");
    EXPECT(cempala_call(cempala, "status", "{\"\xff\": 1}", &json), INVALID_INPUT, "UTF-8");
    EXPECT(cempala_call(cempala, "status", "{", &json), INVALID_INPUT, "JSON");
    EXPECT(cempala_call(cempala, "nothing", NULL, &json), UNKNOWN_TOOL, "unknown_tool");
    EXPECT(cempala_call(cempala, "check_task", "{\"task_id\": \"x\"}", &json), NOT_FOUND, "not_found");
    EXPECT(cempala_call(cempala, "create_task", "{\"description\": \"x\", \"cwd\": \"~/.ssh\"}", &json),
           DENYLIST, "ssh");
    EXPECT(cempala_start(cempala, "status", NULL, NULL, &json), INVALID_INPUT, "out is NULL");
    EXPECT(cempala_call_poll(NULL, 0, &json), INVALID_INPUT, "NULL");
    CHECK(cempala_call(cempala, "status", NULL, NULL) == CEMPALA_STATUS_INVALID_INPUT);
    CHECK(cempala_call_fd(NULL) == -1);
    EXPECT(cempala_call(cempala, "audit_log", NULL, &json), OK, "error: denylist");
    cempala_close(cempala);
    EXPECT(cempala_call(cempala, "status", NULL, &json), INVALID_STATE, "closed");
    cempala_close(cempala);
    cempala_close(NULL);
    cempala_call_free(NULL);
    cempala_string_free(NULL);
}

static void a_call_is_followed_or_abandoned(void) {
    Cempala *cempala = open_with("{\"agent\": \"editor\"}");
    CempalaCall *call;
    char *json;
    EXPECT(cempala_start(cempala, "check_messages", "{\"wait_seconds\": 600}", &call, &json), OK, NULL);
    EXPECT(cempala_call_poll(call, -1, &json), PROGRESS, "waiting for mail");
    EXPECT(cempala_call_poll(call, 50, &json), PENDING, NULL);
    CHECK(!is_readable(call, 0));
    EXPECT(cempala_call(cempala, "send_message",
                        "{\"from_agent\": \"other\", \"to_agent\": \"editor\", \"content\": \"a\\u0000\xc3\xa9\"}",
                        &json),
           OK, "message_id");
    CHECK(is_readable(call, 60000));
    EXPECT(cempala_call_poll(call, 0, &json), OK, "a\\u0000\xc3\xa9");
    EXPECT(cempala_call_poll(call, -1, &json), INVALID_STATE, "already taken");
    cempala_call_free(call);
    EXPECT(cempala_call_poll(call, 0, &json), INVALID_STATE, "freed");

    EXPECT(cempala_start(cempala, "check_messages", "{\"wait_seconds\": 600}", &call, &json), OK, NULL);
    cempala_call_free(call);
    EXPECT(cempala_call(cempala, "send_message",
                        "{\"from_agent\": \"other\", \"to_agent\": \"editor\", \"content\": \"kept\"}", &json),
           OK, "message_id");
    EXPECT(cempala_call(cempala, "check_messages", NULL, &json), OK, "kept");
    cempala_close(cempala);
}

static void *wait_for_nothing(void *cempala) {
    char *json;
    EXPECT(cempala_call(cempala, "check_messages", LONG_WAIT, &json), INVALID_STATE, "closed");
    return NULL;
}

static void *send_until_closed(void *cempala) {
    CempalaStatus status;
    do {
        char *json;
        status = cempala_call(cempala, "send_message", "{\"to_agent\": \"sink\", \"content\": \"x\"}", &json);
        cempala_string_free(json);
    } while (status == CEMPALA_STATUS_OK);
    CHECK(status == CEMPALA_STATUS_INVALID_STATE);
    return NULL;
}

static void closing_ends_calls_in_flight(void) {
    Cempala *cempala = open_with(NULL);
    CempalaCall *call;
    pthread_t threads[6];
    char *json;
    for (int i = 0; i < 6; i++)
        CHECK(!pthread_create(&threads[i], NULL, i % 2 ? wait_for_nothing : send_until_closed, cempala));
    EXPECT(cempala_start(cempala, "check_messages", LONG_WAIT, &call, &json), OK, NULL);
    EXPECT(cempala_call_poll(call, -1, &json), PROGRESS, "waiting for mail");
    EXPECT(cempala_call_poll(call, 300, &json), PENDING, NULL);
    cempala_close(cempala);
    for (int i = 0; i < 6; i++) CHECK(!pthread_join(threads[i], NULL));
    CHECK(is_readable(call, 0));
    EXPECT(cempala_call_poll(call, 0, &json), INVALID_STATE, "closed");
    cempala_call_free(call);
}

static void on_signal(int number) { (void)number; }

// Hands off with signals as `how` says, while a child of the host's own waits to be reaped.
static void hand_off_and_leave_the_host_alone(const char *how, const char *options, const char *arguments) {
    struct sigaction before[32] = {0}, after, ours = {0};
    int ignores = !strcmp(how, "ignoring"), code;
    ours.sa_handler = ignores ? SIG_IGN : on_signal;
    sigaction(SIGCHLD, &ours, NULL);
    sigaction(SIGINT, &ours, NULL);
    for (int i = 1; i < 32; i++) sigaction(i, NULL, &before[i]);
    pid_t child = fork();
    if (child == 0) _exit(7);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    if (ignores) sigprocmask(SIG_BLOCK, &blocked, NULL);

    Cempala *cempala = open_with(options);
    char *json;
    CHECK(cempala_call(cempala, "dispatch", arguments, &json) == CEMPALA_STATUS_OK);
    puts(json);
    cempala_string_free(json);
    cempala_close(cempala);

    for (int i = 1; i < 32; i++) CHECK(!sigaction(i, NULL, &after) && after.sa_handler == before[i].sa_handler);
    CHECK(ignores || (waitpid(child, &code, 0) == child && WEXITSTATUS(code) == 7));
    CHECK(waitpid(-1, NULL, WNOHANG) == -1);
}

int main(int argc, char **argv) {
    if (argc >= 2 && !strcmp(argv[1], "supervise")) return cempala_supervise();
    if (argc == 4) {
        hand_off_and_leave_the_host_alone(argv[1], argv[2], argv[3]);
        return 0;
    }
    it_describes_itself();
    bad_options_are_errors();
    bad_calls_are_errors();
    a_call_is_followed_or_abandoned();
    closing_ends_calls_in_flight();
    puts("passed");
    return 0;
}
