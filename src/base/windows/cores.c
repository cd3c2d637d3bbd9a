/* The part of cpu.h that asks the system. */
#include <windows.h>

#include "base/allocator.h"
#include "base/cpu.h"

typedef SYSTEM_LOGICAL_PROCESSOR_INFORMATION relation;

/* Of the calling thread's processor group, which has at most 64 hardware threads; 0 if unknown. */
static size_t allowed_physical_cores(void) {
    DWORD_PTR allowed, present;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) || !allowed)
        allowed = ~(DWORD_PTR)0; /* the process has threads in several groups */
    DWORD size_bytes = 0;
    GetLogicalProcessorInformation(NULL, &size_bytes);
    const size_t allocated_bytes = size_bytes;
    relation *relations = fr_allocate(&fr_system_allocator, allocated_bytes);
    size_t cores = 0;
    if (relations && GetLogicalProcessorInformation(relations, &size_bytes))
        for (size_t i = 0; i < size_bytes / sizeof *relations; i++)
            cores += relations[i].Relationship == RelationProcessorCore &&
                     (relations[i].ProcessorMask & allowed);
    fr_release(&fr_system_allocator, relations, allocated_bytes);
    return cores;
}

/* A container is a job, whose hard cap is in ten-thousandths of the whole machine. */
static size_t quota_cores(void) {
    const DWORD capped = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate = {0};
    if (!QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &rate, sizeof rate,
                                   NULL) ||
        (rate.ControlFlags & capped) != capped)
        return SIZE_MAX;
    /* The rate was rounded down when it was set. */
    return ((size_t)rate.CpuRate + 1) * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) / 10000;
}

size_t fr_cpu_usable_cores(void) {
    const size_t cores = allowed_physical_cores(), quota = quota_cores();
    return FR_MAX(FR_MIN(cores, quota), 1);
}
