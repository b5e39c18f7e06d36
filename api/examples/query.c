// Queries the table that the other examples upload, with libcurl:
//   cc query.c -lcurl -o query && ./query [URL]
#include <curl/curl.h>
#include <stdio.h>

static const char plan[] = "{\"from\": \"example\", \"steps\": ["
                           "  {\"filter\": \"distance_km > $shortest\"},"
                           "  {\"aggregate\": [\"count(*) as trips\"], \"by\": [\"city\"]},"
                           "  {\"sort\": [\"trips desc\", \"city\"]}],"
                           " \"params\": {\"shortest\": 2}}";

int main(int count, char **arguments) {
    char url[2048];
    snprintf(url, sizeof url, "%s/plan?format=text",
             count > 1 ? arguments[1] : "http://localhost:8080");

    // The reply, or the problem, goes to stdout. Keep the handle to reuse its connection.
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, plan);
    CURLcode outcome = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);

    if (outcome != CURLE_OK) fprintf(stderr, "%s\n", curl_easy_strerror(outcome));
    return outcome != CURLE_OK || status != 200;
}
